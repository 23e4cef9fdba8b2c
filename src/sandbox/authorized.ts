declare const authorized: unique symbol;

/**
 * A request that has passed the gate. The methods of `Sandbox` that start a program take only this type, and only a
 * `Permit` produces it, so the compiler refuses code that would start a program any other way.
 */
export type Authorized<Request> = Request & { readonly [authorized]: true };
