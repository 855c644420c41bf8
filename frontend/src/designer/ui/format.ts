export const classes = (...names: (string | false | undefined)[]) =>
  names.filter(Boolean).join(" ");

export const count = (n: number, noun: string) =>
  `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export function bytes(size: number): string {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(size, 1)) / 3));
  const unit = ["bytes", "kB", "MB", "GB", "TB"][power];
  return `${power ? (size / 1000 ** power).toFixed(1) : size} ${unit}`;
}

export const capitalise = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
export const labelOf = (key: string) => capitalise(key.replaceAll("_", " "));
