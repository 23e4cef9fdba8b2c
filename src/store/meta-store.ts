import type { Database } from "./tables.js";

/** Values that are worked out once for an installation, and then kept. */
export class MetaStore {
  constructor(private readonly db: Database) {}

  async set(key: string, value: string): Promise<void> {
    await this.db
      .insertInto("meta")
      .values({ key, value })
      .onConflict((conflict) => conflict.column("key").doUpdateSet({ value }))
      .execute();
  }

  async get(key: string): Promise<string | undefined> {
    return (await this.db.selectFrom("meta").select("value").where("key", "=", key).executeTakeFirst())?.value;
  }

  async remember(key: string, make: () => string | Promise<string>): Promise<string> {
    const known = await this.get(key);
    if (known !== undefined) return known;
    const value = await make();
    await this.db
      .insertInto("meta")
      .values({ key, value })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    return (await this.get(key)) ?? value;
  }
}
