// The least that a Bun binary can do and still show that it ran.
console.log("empty");
