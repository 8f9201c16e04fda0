import type { DashboardBuilder } from '@grafana/grafana-foundation-sdk/dashboard';
import { connector } from './connector.js';
import { correctness } from './correctness.js';

function json(builder: DashboardBuilder): string {
  const built = builder.build();
  // The SDK numbers no panel, and a link to one goes by its number.
  const panels = built.panels?.map((panel, index) => ({ ...panel, id: index + 1 }));
  // It hides each link in a menu, and has no word for the usual place.
  const links = built.links?.map((link) => ({ ...link, placement: undefined }));
  return `${JSON.stringify({ ...built, panels, links }, null, 2)}\n`;
}

/** What is generated. */
export const FILES = Object.entries({ correctness, connector }).map(([name, builder]) => ({
  path: new URL(`grafana/dashboards/${name}.json`, import.meta.url),
  text: json(builder),
}));
