module.exports = () => globalThis.yard.close();
