// What the server put into the page.

export interface Page {
  id: number;
  version: number;
  document: string;
  canEdit: boolean;
  canCode: boolean;
  hasComments: boolean;
  urls: Record<"api" | "workflows" | "datasets" | "runs" | "schedule", string>;
}

export const page: Page = JSON.parse(document.getElementById("page")?.textContent ?? "{}");
