// A place is all that says what is on screen. Its address is `#/view/item?name=value&...`.

// What a link to another view takes along.
const CARRIED = ["sensor", "run", "period"];

export function placeOf({ hash, search }) {
  const [path, query] = hash.replace(/^#\/?/, "").split(/\?(.*)/s);
  const [view, item] = path.split(/\/(.*)/s);
  return tidy({
    sensor: new URLSearchParams(search).get("sensor"),
    ...Object.fromEntries(new URLSearchParams(query)),
    view: view === "review" ? "incidents" : view,
    item: item && decoded(item),
  });
}

export function addressOf(place) {
  const { view = "", item, ...rest } = tidy(place);
  const query = String(new URLSearchParams(rest));
  return `#/${view}${item ? `/${encodeURIComponent(item)}` : ""}${query && `?${query}`}`;
}

export const carried = (place) => Object.fromEntries(CARRIED.map((name) => [name, place[name]]));

export const tidy = (values) =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value != null && value !== ""));

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
