// Runs before the console. Every answer comes late by a seeded amount, so they overtake each
// other, and those whose request matches `holding` wait until they are released.
const realFetch = window.fetch;
let seed = 1;
Object.assign(window, { holding: null, held: [] });

window.fetch = async (url, options) => {
  const isHeld = window.holding && RegExp(window.holding).test(`${options.method ?? "GET"} ${url}`);
  const answer = await realFetch(url, options);
  if (isHeld && window.holding) await new Promise((resume) => window.held.push(resume));
  seed = (seed * 48271) % 2147483647;
  await new Promise((resume) => setTimeout(resume, seed % 60));
  return answer;
};
