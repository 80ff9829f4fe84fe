// Every request that the app makes. Each throws an `ApiError` if it fails.

import { answer, client, download, items, type Transfer, upload } from "./client";
import type * as Api from "./shapes";

const at = (id: string) => ({ params: { path: { id } } });
const asking = <Query>(id: string, query: Query) => ({ params: { path: { id }, query } });
const query = (values: Record<string, string>) => new URLSearchParams(values);

export const fileUrl = (id: string) => `/v1/files/${encodeURIComponent(id)}`;
export const computerFileUrl = (path: string) => `/v1/computer/file?${query({ path })}`;

export const api = {
  bots: (): Promise<Api.Bot[]> => items(client.GET("/v1/bots")),
  bot: (id: string): Promise<Api.Bot> => answer(client.GET("/v1/bots/{id}", at(id))),
  addBot: (body: Api.NewBot): Promise<Api.Bot> => answer(client.POST("/v1/bots", { body })),
  changeBot: (id: string, body: Api.BotChange): Promise<Api.Bot> =>
    answer(client.PATCH("/v1/bots/{id}", { ...at(id), body })),
  removeBot: (id: string): Promise<unknown> => answer(client.DELETE("/v1/bots/{id}", at(id))),
  templates: (): Promise<Api.Template[]> => items(client.GET("/v1/templates")),

  // `id` is a conversation's.
  conversation: (id: string): Promise<Api.Conversation> =>
    answer(client.GET("/v1/conversations/{id}", at(id))),
  messages: (
    id: string,
    range: { after?: number; limit?: number },
  ): Promise<{ items: Api.Message[]; next?: string | null }> =>
    answer(client.GET("/v1/conversations/{id}/messages", asking(id, range))),
  send: (id: string, body: Api.NewMessage): Promise<Api.Receipt> =>
    answer(client.POST("/v1/conversations/{id}/messages", { ...at(id), body })),
  react: (id: string, body: { id: string; seq: number; emoji: string }): Promise<Api.Receipt> =>
    answer(client.POST("/v1/conversations/{id}/reactions", { ...at(id), body })),
  markRead: (id: string, seq: number): Promise<unknown> =>
    answer(client.POST("/v1/conversations/{id}/read", { ...at(id), body: { seq } })),
  stop: (id: string): Promise<unknown> =>
    answer(client.POST("/v1/conversations/{id}/stop", at(id))),
  search: (id: string, q: string, limit?: number): Promise<Api.Message[]> =>
    items(client.GET("/v1/conversations/{id}/search", asking(id, { q, limit }))),
  attach: (id: string, name: string, file: Blob, transfer?: Transfer): Promise<Api.Attachment> =>
    upload("POST", `/v1/conversations/${id}/files?${query({ name })}`, file, transfer),
  turns: (id: string, range: { after?: number; before?: number } = {}): Promise<Api.Turn[]> =>
    items(client.GET("/v1/conversations/{id}/turns", asking(id, range))),
  timeline: (id: string, turn: number): Promise<Api.Timeline> =>
    answer(client.GET("/v1/conversations/{id}/turns/{turn}", { params: { path: { id, turn } } })),

  usage: (days: number): Promise<Api.Usage> =>
    answer(client.GET("/v1/usage", { params: { query: { days } } })),
  awake: (hours: number): Promise<Api.AwakeSpan[]> =>
    items(client.GET("/v1/awake", { params: { query: { hours } } })),
  preferences: (): Promise<Api.Preferences> => answer(client.GET("/v1/preferences")),
  changePreferences: (body: Api.PreferencesChange): Promise<Api.Preferences> =>
    answer(client.PATCH("/v1/preferences", { body })),

  models: (): Promise<Api.Model[]> => items(client.GET("/v1/models")),
  providers: (): Promise<Api.Provider[]> => items(client.GET("/v1/providers")),
  chooseModel: (body: Api.ModelChoice): Promise<Api.Proof> =>
    answer(client.PUT("/v1/models/main", { body })),
  testModel: (name: string): Promise<Api.Proof> =>
    answer(client.POST("/v1/models/{name}/test", { params: { path: { name } } })),

  folder: (path: string): Promise<Api.Folder> =>
    answer(client.GET("/v1/computer/files", { params: { query: { path } } })),
  computerFile: (path: string): Promise<Blob> => download(computerFileUrl(path)),
  putComputerFile: (
    path: string,
    file: Blob,
    replace = false,
    transfer?: Transfer,
  ): Promise<unknown> =>
    upload("PUT", `${computerFileUrl(path)}&replace=${replace}`, file, transfer),

  signIn: (code: string): Promise<Api.Device> =>
    answer(client.POST("/v1/sessions", { body: { code } })),
  signInLink: (): Promise<Api.SignInLink> => answer(client.POST("/v1/sign-in-links")),
  devices: (): Promise<Api.Device[]> => items(client.GET("/v1/devices")),
  /** `current` serves as this device's id. */
  signOut: (id: string): Promise<unknown> => answer(client.DELETE("/v1/devices/{id}", at(id))),
  pushKey: (): Promise<{ public_key: string }> => answer(client.GET("/v1/push")),
  subscribe: (body: PushSubscriptionJSON): Promise<unknown> =>
    answer(client.PUT("/v1/devices/current/push", { body })),
  unsubscribe: (): Promise<unknown> => answer(client.DELETE("/v1/devices/current/push")),
};
