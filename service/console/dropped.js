// The files of a drop, each as { file, path }. Those of a folder have its name in their path.

// Zeek and Suricata put what they carve out of the traffic in these. The service would skip it too.
const SKIPPED = /^(\..*|extract_files|filestore)$/;

const promised = (start) => new Promise(start);

async function under(entry) {
  if (entry.isFile)
    return [{ file: await promised(entry.file.bind(entry)), path: entry.fullPath.slice(1) }];
  const reader = entry.createReader();
  const found = [];
  for (;;) {
    const some = await promised(reader.readEntries.bind(reader));
    if (!some.length) return found;
    for (const child of some) if (!SKIPPED.test(child.name)) found.push(...(await under(child)));
  }
}

export const chosenFiles = (files) => [...files].map((file) => ({ file, path: file.name }));

// A drop can be read only during its event, so every entry is taken before the first wait.
export async function droppedFiles({ items }) {
  const each = [...items]
    .filter(({ kind }) => kind === "file")
    .map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? under(entry) : chosenFiles([item.getAsFile()]);
    });
  return (await Promise.all(each)).flat();
}
