import { Link2 } from "lucide-react";
import { useEffect } from "react";
import { useDesigner } from "../state/store";
import { addChain, loadLibrary, ownChains, useLibrary } from "./library";
import "./chains.css";

export function ChainPalette({ search }: { search: string }) {
  const doc = useDesigner((state) => state.doc);
  const library = useLibrary();
  useEffect(() => {
    void loadLibrary();
    addEventListener("focus", loadLibrary); // it is edited in another tab
    return () => removeEventListener("focus", loadLibrary);
  }, []);
  const text = search.trim().toLowerCase();
  const found = [...ownChains(doc), ...library].filter(({ name, description }) =>
    `${name} ${description}`.toLowerCase().includes(text),
  );
  if (!found.length) return null;
  return (
    <div className="chains">
      <h2>
        Chains <span>shared steps</span>
      </h2>
      <div className="steps">
        {found.map((chain) => (
          <button
            type="button"
            key={`${chain.file}/${chain.name}`}
            aria-label={`Chain ${chain.name}`}
            title={[chain.description, chain.file].filter(Boolean).join("\n")}
            onClick={() => addChain(chain)}
          >
            <i className="step-icon map">
              <Link2 />
            </i>
            <span className="truncate">{chain.name}</span>
          </button>
        ))}
      </div>
    </div>
  );
}
