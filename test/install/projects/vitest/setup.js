import { Shellyard } from "shellyard";
import { options } from "./database.cjs";

export default async ({ provide }) => {
  const yard = await Shellyard.embedded();
  provide("database", (await yard.create(options)).handle);
  return () => yard.close();
};
