import { Upload } from "lucide-react";
import { type ChangeEvent, useRef } from "react";
import { asText } from "../model/json";
import { say } from "../state/store";
import type { WidgetProps } from "./context";
import { Editor } from "./Editor";
import { type Pair, Pairs, usePairs } from "./Rows";

const MAX_BYTES = 500_000;

async function read(file: File): Promise<Pair[]> {
  if (file.size > MAX_BYTES) {
    say(`${file.name} is over the limit of ${MAX_BYTES.toLocaleString("en")} bytes for a script.`);
    return [];
  }
  try {
    return [
      [file.name, new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer())],
    ];
  } catch {
    say(`${file.name} is not UTF-8 text. Only text files can be kept in a step.`);
    return [];
  }
}

/** Scripts that live inside the step, typed or uploaded. */
export function Files(props: WidgetProps) {
  const [pairs, onPairs] = usePairs(props);
  const picker = useRef<HTMLInputElement>(null);
  async function upload({ target }: ChangeEvent<HTMLInputElement>) {
    const files = (await Promise.all([...(target.files ?? [])].map(read))).flat();
    target.value = "";
    onPairs([...new Map([...pairs, ...files])]);
  }
  return (
    <Pairs
      {...{ ...props, pairs, onPairs }}
      noun="a file"
      hint="mapper.py"
      layout="file"
      cell={(text, onChange, label) => (
        <Editor language="text" label={`${label}: text`} value={asText(text)} onChange={onChange} />
      )}
    >
      <button type="button" className="adder" onClick={() => picker.current?.click()}>
        <Upload /> Upload files
      </button>
      <input ref={picker} type="file" multiple hidden onChange={upload} />
    </Pairs>
  );
}
