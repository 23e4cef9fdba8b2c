const { Shellyard } = require("shellyard");
const { options } = require("./database.cjs");

module.exports = async () => {
  globalThis.yard = await Shellyard.embedded();
  process.env.DATABASE_BOX = (await globalThis.yard.create(options)).handle;
};
