// What a row can ask of the chat around it.

import type { Message, Role } from "../api";
import type { Letter, Unsent } from "./outbox";

export interface Actions {
  readOnly: boolean;
  nameOf(role: Role): string;
  post(letter: Omit<Letter, "conversationId">): void;
  reply(message: Message): void;
  /** Takes a refused letter back into the composer. */
  edit(letter: Unsent): void;
  jump(seq: number): void;
  openTurn(id: number): void;
  /** Opens the turn in which this message was written. */
  openTurnOf(seq: number): void;
}
