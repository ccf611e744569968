// To reload a path install, bb 0.39 empties Node's cache of its CommonJS files. Node then fails to
// import a package that starts with `module.exports = require(…)`, unless it was required first.
require("better-sqlite3");
