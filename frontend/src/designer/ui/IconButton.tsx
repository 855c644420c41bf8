import type { LucideIcon } from "lucide-react";

interface Props {
  icon: LucideIcon;
  label: string;
  keys?: string;
  disabled?: boolean;
  onClick: () => unknown;
}

export function IconButton({ icon: Icon, label, keys, disabled, onClick }: Props) {
  return (
    <button
      type="button"
      className="icon-button"
      aria-label={label}
      title={keys ? `${label} (${keys})` : label}
      disabled={disabled}
      onClick={() => onClick()}
    >
      <Icon />
    </button>
  );
}
