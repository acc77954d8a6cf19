// Brings back how far each place was scrolled. The browser would try before its data has come.

const positions = new Map(); // by address
let awaited;

const scrollers = () => [
  document.scrollingElement,
  ...document.querySelectorAll(".scroll, .review .span-5"),
];

history.scrollRestoration = "manual";

// Call it before the page is drawn for another place.
export function noteScrolling(address) {
  if (address === awaited) return;
  positions.set(
    address,
    scrollers().map(({ scrollTop }) => scrollTop),
  );
}

export function returnTo(address) {
  awaited = address;
}

// Call it when a place has been drawn with its data.
export function restoreScrolling(address) {
  const tops = address === awaited && positions.get(address);
  awaited = undefined;
  if (tops) for (const [at, one] of scrollers().entries()) one.scrollTop = tops[at] ?? 0;
}
