// Shifts as people tell them: a change of mood and a surge at the same time are one story.

import { overlap, report, seconds } from "./source.js";

export const SHIFT_KINDS = {
  fall: { sign: "▼", name: "Fall", headline: "Sentiment fell" },
  rise: { sign: "▲", name: "Rise", headline: "Sentiment rose" },
  surge: { sign: "◆", name: "Surge", headline: "Posts surged" },
};

/** Live, open ones come first and then the newest. In a report, the largest. */
export function storiesOf({ shifts, status }) {
  const timed = shifts.map((shift) => ({
    ...shift,
    start_s: seconds(shift.start),
    end_s: seconds(shift.end ?? status.now),
  }));
  const newestFirst = timed.sort((a, b) => b.start_s - a.start_s);
  const surges = new Set(newestFirst.filter((shift) => shift.kind === "surge"));
  const paired = newestFirst
    .filter((shift) => shift.kind !== "surge")
    .map((mood) => {
      const surge = [...surges].find((each) => each.topic === mood.topic && overlap(each, mood));
      return surges.delete(surge) ? [mood, surge] : [mood];
    });
  const stories = [...paired, ...[...surges].map((surge) => [surge])].map(storyOf);
  return stories.sort((a, b) => (report ? b.posts - a.posts : b.isOpen - a.isOpen || b.start_s - a.start_s));
}

function storyOf(shifts) {
  const [{ topic, kind, start }] = shifts;
  // Posts that begin alike would tell the reader nothing new.
  const opening = (post) => post.text.toLowerCase().replace(/\P{L}/gu, "").slice(0, 24);
  const examples = new Map(shifts.flatMap((shift) => shift.examples).map((post) => [opening(post), post]));
  return {
    id: `${kind}-${start}-${topic}`,
    topic,
    kind,
    shifts,
    headline: SHIFT_KINDS[kind].headline + (shifts.length > 1 ? " as posts surged" : ""),
    isOpen: shifts.some((shift) => !shift.end),
    start_s: Math.min(...shifts.map((shift) => shift.start_s)),
    end_s: Math.max(...shifts.map((shift) => shift.end_s)),
    posts: Math.max(...shifts.map((shift) => shift.posts)),
    words: [...new Set(shifts.flatMap((shift) => shift.words))],
    examples: [...examples.values()],
  };
}
