// Times, sizes, money and counts as a person would write them, in the browser's language.

type When = string | number | Date;

function dates(options: Intl.DateTimeFormatOptions) {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (when: When) => format.format(new Date(when));
}

/** "14:05" */
export const formatTime = dates({ timeStyle: "short" });
/** "3 Mar 2026, 14:05" */
export const formatDateTime = dates({ dateStyle: "medium", timeStyle: "short" });
const weekday = dates({ weekday: "long" });
const shortWeekday = dates({ weekday: "short" });
const dayAndMonth = dates({ day: "numeric", month: "short" });
const fullDate = dates({ dateStyle: "medium" });

function daysAgo(when: When): number {
  const midnight = (date: Date) => date.setHours(0, 0, 0, 0);
  return Math.round((midnight(new Date()) - midnight(new Date(when))) / 86_400_000);
}

/** "Today", "Yesterday", "Monday", "3 Mar" or "3 Mar 2024" */
export function formatDay(when: When): string {
  const days = daysAgo(when);
  if (days === 0) return "Today";
  if (days === 1) return "Yesterday";
  if (days > 1 && days < 7) return weekday(when);
  return new Date(when).getFullYear() === new Date().getFullYear()
    ? dayAndMonth(when)
    : fullDate(when);
}

/** For lists: the time if it was today, and else the day. */
export function formatWhen(when: When): string {
  const days = daysAgo(when);
  if (days === 0) return formatTime(when);
  return days > 1 && days < 7 ? shortWeekday(when) : formatDay(when);
}

/** "340 ms", "4.2 s", "3 min 5 s" or "2 h 10 min" */
export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 9950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${seconds} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** "512 B", "1.5 KB" or "48 MB" */
export function formatSize(bytes: number): string {
  const units = ["B", "KB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  const size = bytes / 1000 ** power;
  return `${size.toLocaleString(undefined, { maximumFractionDigits: size < 10 ? 1 : 0 })} ${units[power]}`;
}

/** "$1.20", and more digits for what would round to nothing: "$0.0034". */
export function formatMoney(dollars: number): string {
  if (dollars > 0 && dollars < 0.0001) return `< ${formatMoney(0.0001)}`;
  return dollars.toLocaleString(undefined, {
    style: "currency",
    currency: "USD",
    currencyDisplay: "narrowSymbol",
    maximumFractionDigits: dollars < 0.01 ? 4 : 2,
  });
}

/** "950" or "12.4K" */
export function formatTokens(count: number): string {
  return count.toLocaleString(undefined, { notation: "compact", maximumFractionDigits: 1 });
}

/** "1 step" or "1,200 steps" */
export function counted(count: number, noun: string): string {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}
