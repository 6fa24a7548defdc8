// Keeps V8's compiled code, maps and collector busy.
const counts = new Map();

function work(round) {
  const point = { x: round % 1000 / 7, y: Math.sqrt(round % 5000) };
  const key = `${Math.floor(point.x * point.y)}:${round % 13}`;
  counts.set(key, (counts.get(key) ?? 0) + [3, round % 5, 1].sort((a, b) => a - b)[1]);
}

for (let round = 0; ; round = (round + 1) % 1e9) {
  if (round === 100000) require("fs").writeSync(1, "ready\n");
  work(round);
}
