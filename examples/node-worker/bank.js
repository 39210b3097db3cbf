import { setTimeout } from "node:timers/promises";

let calls = 0;

// Stands in for real work. Its first call fails, and each later one takes a second.
export async function charge(order) {
  console.log("charging", order);
  if (++calls === 1) {
    throw new Error("the bank is busy");
  }
  await setTimeout(1000);
  console.log("charged", order);
}
