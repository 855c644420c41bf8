import { ReactFlowProvider } from "@xyflow/react";
import { type CSSProperties, useEffect } from "react";
import { Canvas } from "./canvas/Canvas";
import { Inspector } from "./forms/Inspector";
import { Drawer } from "./panels/Drawer";
import { Dialogs } from "./panels/dialogs";
import { Palette } from "./panels/Palette";
import { SaveTrouble, Toolbar } from "./panels/Toolbar";
import { YamlView } from "./panels/YamlView";
import { page } from "./state/page";
import { selectedJob, setState, useDesigner } from "./state/store";
import { Splitter, usePanelSize } from "./ui/Splitter";

const TOAST_MS = 6000;

function Toast() {
  const toast = useDesigner((state) => state.toast);
  useEffect(() => {
    const timer = toast ? setTimeout(() => setState({ toast: null }), TOAST_MS) : undefined;
    return () => clearTimeout(timer);
  }, [toast]);
  return (
    <div className="toast" aria-live="assertive">
      {toast && <p>{toast.text}</p>}
    </div>
  );
}

export function Designer() {
  const view = useDesigner((state) => state.view);
  const isCode = useDesigner((state) => {
    const { selection } = state;
    const step = selection.kind === "job" ? selection.step : null;
    return selectedJob(state)?.steps[step ?? -1]?.declared?.code;
  });
  const [formWidth, setFormWidth] = usePanelSize("form", 340);
  const [codeWidth, setCodeWidth] = usePanelSize("code", 520);
  const [height, setHeight] = usePanelSize("drawer", Math.round(innerHeight * 0.34));
  const [width, setWidth] = isCode ? [codeWidth, setCodeWidth] : [formWidth, setFormWidth];
  const sizes = { "--inspector": `${width}px`, "--drawer": `${height}px` } as CSSProperties;
  return (
    <>
      <Toolbar />
      <SaveTrouble />
      <div className={`workspace showing-${view}`} style={sizes}>
        {view === "yaml" ? (
          <YamlView />
        ) : (
          <>
            {page.canEdit && <Palette />}
            <ReactFlowProvider>
              <Canvas />
            </ReactFlowProvider>
            <Inspector />
            <Splitter
              label="Width of the settings"
              side="right"
              size={width}
              least={280}
              onResize={setWidth}
            />
          </>
        )}
        <Splitter
          label="Height of the preview"
          side="bottom"
          size={height}
          least={36}
          onResize={setHeight}
        />
        <Drawer />
      </div>
      <Dialogs />
      <Toast />
    </>
  );
}
