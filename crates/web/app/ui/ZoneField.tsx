// A choice of time zone.

import { useMemo } from "react";
import { HERE } from "../api";
import { Field, Select } from "./Field";

export function ZoneField({ value, onChange }: { value: string; onChange(zone: string): void }) {
  const options = useMemo(() => {
    const zones = new Set([HERE, "UTC", ...Intl.supportedValuesOf("timeZone"), value]);
    return [...zones].map((zone) => <option key={zone}>{zone}</option>);
  }, [value]);
  return (
    <Field label="Time zone" hint={value !== HERE && `This device is in ${HERE}.`}>
      <Select value={value} onChange={(event) => onChange(event.target.value)}>
        {options}
      </Select>
    </Field>
  );
}
