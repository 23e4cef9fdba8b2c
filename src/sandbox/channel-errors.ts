/** The connection failed, which says nothing about the work that was asked for. */
export class ChannelLost extends Error {}

export class ChannelTimeout extends Error {}

export class SupervisorError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}
