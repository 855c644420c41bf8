/** A small button in a notice. */
export const Action = ({ onClick, children }: { onClick: () => unknown; children: string }) => (
  <button type="button" className="button small" onClick={() => onClick()}>
    {children}
  </button>
);
