// Writes src/schema.ts from the API's OpenAPI description: LiveRun, and all that it refers to.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { compile } from "json-schema-to-typescript";

const command = ["manage.py", "export_openapi_schema", "--api", "mrweb.api.api"];
// A field's title would become a type of its own.
const untitled = (key, value) => (key === "title" && typeof value === "string" ? undefined : value);
const { components } = JSON.parse(
  execFileSync(".venv/bin/python", command, { cwd: ".." }),
  untitled,
);
for (const [title, schema] of Object.entries(components.schemas)) schema.title = title;

const types = await compile({ ...components.schemas.LiveRun, components }, "LiveRun", {
  additionalProperties: false,
  bannerComment: "// Generated from the API's description by `npm run types`. Don't edit it.",
});
writeFileSync("src/schema.ts", types);
