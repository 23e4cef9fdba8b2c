import * as z from "zod";

export const errorBody = z.object({
  message: z.string(),
  type: z.string(),
  param: z.string().nullable(),
  code: z.string().nullable(),
});
export type ErrorBody = z.infer<typeof errorBody>;
