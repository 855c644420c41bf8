/** Text in which `backquotes` mark code. */
export function Prose({ text }: { text: string }) {
  return text.split(/`([^`]+)`/).map((part, n) => (n % 2 ? <code key={n}>{part}</code> : part));
}
