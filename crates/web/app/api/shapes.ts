// What the API takes and gives, by name. `npm run types` writes the schema from openapi.json.

import type { components } from "../../openapi";

type Schemas = components["schemas"];

export type Answer = Schemas["Answer"];
export type AwakeSpan = Schemas["AwakeSpan"];
export type Bot = Schemas["Bot"];
export type BotChange = Schemas["BotChange"];
export type CallSummary = Schemas["CallSummary"];
export type Card = Schemas["Card"];
export type Changed = Schemas["Changed"];
export type Context = Schemas["Context"];
export type Conversation = Schemas["Conversation"];
export type Device = Schemas["Device"];
export type Field = Schemas["Field"];
export type Folder = Schemas["Folder"];
export type FolderEntry = Schemas["FolderEntry"];
export type Helper = Schemas["Helper"];
export type Memory = Schemas["Memory"];
export type MemoryChange = Schemas["MemoryChange"];
export type Message = Schemas["Message"];
export type Model = Schemas["Model"];
export type ModelChoice = Schemas["ModelChoice"];
export type NewBot = Schemas["NewBot"];
export type NewMemory = Schemas["NewMemory"];
export type NewMessage = Schemas["NewMessage"];
export type NewSkill = Schemas["NewSkill"];
export type Preferences = Schemas["Preferences"];
export type PreferencesChange = Schemas["PreferencesChange"];
export type Preview = Schemas["Preview"];
export type Proof = Schemas["Proof"];
export type Provider = Schemas["Provider"];
export type PushSubscription = Schemas["PushSubscription"];
export type Quote = Schemas["Quote"];
export type Receipt = Schemas["Receipt"];
export type Role = Schemas["Role"];
export type Routine = Schemas["Routine"];
export type RoutineDraft = Schemas["RoutineDraft"];
export type Run = Schemas["Run"];
export type SignInLink = Schemas["SignInLink"];
export type Skill = Schemas["Skill"];
export type Spending = Schemas["Spending"];
export type Status = Schemas["Status"];
export type Step = Schemas["Step"];
export type Template = Schemas["Template"];
export type Timeline = Schemas["Timeline"];
export type Turn = Schemas["Turn"];
export type Usage = Schemas["Usage"];
export type WholeSkill = Schemas["WholeSkill"];
/** Named so as not to hide the browser's `File`. */
export type Attachment = Schemas["File"];
