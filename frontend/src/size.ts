/** In powers of 1,000, as the engine and the settings count. */
export function size(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  const unit = [bytes === 1 ? "byte" : "bytes", "KB", "MB", "GB", "TB"][power];
  return `${power ? (bytes / 1000 ** power).toFixed(1) : bytes} ${unit}`;
}
