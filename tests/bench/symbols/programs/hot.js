function ledgerTotal(values) {
  let sum = 0;
  for (let i = 0; i < values.length; i++) sum = (Math.imul(sum, 31) + values[i]) | 0;
  return sum;
}

const values = new Int32Array(1 << 20).fill(1);
for (let round = 0; ; round++) {
  globalThis.total = ledgerTotal(values);
  if (round === 100) require("fs").writeSync(1, "ready\n");
}
