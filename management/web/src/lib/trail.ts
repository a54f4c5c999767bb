/** The list that was last open, so that a run can lead back to it and on to its neighbours there. */
export const trail = { href: "", scroll: 0, links: [] as string[] };

/** The link `by` rows from this one in that list; null if this one was not opened from it. */
export function neighbour(link: string, by: number): string | undefined | null {
  const index = trail.links.indexOf(link);
  return index < 0 ? null : trail.links[index + by];
}
