export const classes = (...names: (string | false | undefined)[]) =>
  names.filter(Boolean).join(" ");

export const count = (n: number, noun: string) =>
  `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export const capitalise = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
export const labelOf = (key: string) => capitalise(key.replaceAll("_", " "));
