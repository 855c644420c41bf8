// Bundles each entry into ../static/bundles/NAME.js and NAME.css.
// `npm run build` builds them all, `npm run build -- run` only one.
import { build } from "esbuild";

const names = process.argv.length > 2 ? process.argv.slice(2) : ["designer", "run"];

await build({
  absWorkingDir: import.meta.dirname,
  entryPoints: names.map((name) => ({ in: `src/${name}/main.tsx`, out: name })),
  outdir: "../static/bundles",
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome120", "firefox121", "safari17.2"],
  define: { "process.env.NODE_ENV": '"production"' },
  legalComments: "eof",
  logLevel: "warning",
});
