import { sql } from "./database.js";

export const placeOrder = (customer, cents) =>
  sql("insert into orders (customer, cents) values (:'customer', :'cents')", { customer, cents });

export const totalOf = (customer) =>
  Number(sql("select sum(cents) from orders where customer = :'customer'", { customer }));
