import { cockroachStory } from "./cockroach.js";
import { kuadrantStory } from "./kuadrant.js";
import { managedCertsStory } from "./managed-certs.js";
import { ngrokStory } from "./ngrok.js";
import { pulpStory } from "./pulp.js";
import type { Story } from "./story.js";

/** In the order played. */
export const STORIES: readonly Story[] = [pulpStory, cockroachStory, kuadrantStory, ngrokStory, managedCertsStory];
