// Shifts as people tell them: those of one event, on one topic or several, are one story.

import { countText, postsText } from "./figures.js";
import { seconds, site } from "./site.js";

/** From the worst news to the least. A flood is only copies of a text, or one author's posts. */
export const SHIFT_KINDS = {
  fall: { sign: "▼", name: "Fall", headline: "Sentiment fell", panel: "net" },
  surge: { sign: "◆", name: "Surge", headline: "Posts surged", panel: "posts" },
  rise: { sign: "▲", name: "Rise", headline: "Sentiment rose", panel: "net" },
  flood: { sign: "■", name: "Flood", headline: "A flood of repeats", panel: "posts" },
};

export const kindsIn = (shifts) =>
  Object.keys(SHIFT_KINDS).filter((kind) => shifts.some((shift) => shift.kind === kind));
const mildness = (shifts) => Object.keys(SHIFT_KINDS).indexOf(kindsIn(shifts)[0]);
const isOpen = (shift) => !shift.end && shift.kind !== "flood";

export const inTimeOrder = (stories) => stories.toSorted((a, b) => a.start_s - b.start_s);

/** Live, the open ones come first, with the worst on top. The rest follow from the largest. */
export function storiesOf(shifts) {
  const timed = shifts.map((shift) => {
    const start_s = seconds(shift.start);
    return { ...shift, start_s, end_s: Math.max(start_s + 1, seconds(shift.end) ?? site.until_s) };
  });
  const events = Map.groupBy(
    timed.sort((a, b) => b.rank - a.rank),
    (shift) => shift.event,
  );
  const urgency = (story) => (story.isOpen ? mildness(story.openShifts) : Object.keys(SHIFT_KINDS).length);
  return [...events.values()].map(storyOf).sort((a, b) => urgency(a) - urgency(b) || b.rank - a.rank);
}

/** Told by the topic of its worst open shift, or else of its largest. `all` are in order of rank. */
function storyOf(all) {
  const openShifts = site.isArchive ? [] : all.filter(isOpen);
  const { topic } = openShifts.find(({ kind }) => kind === kindsIn(openShifts)[0]) ?? all[0];
  const byTopic = Map.groupBy(all, (shift) => shift.topic);
  const isOfMood = (shift) => SHIFT_KINDS[shift.kind].panel === "net";
  const shifts = byTopic.get(topic).sort((a, b) => isOfMood(b) - isOfMood(a));
  const [{ kind }] = shifts;
  byTopic.delete(topic);
  const examples = new Map(
    shifts.flatMap((shift) => shift.examples).map((post) => [post.copy_key ?? post.text, post]),
  );
  const hasSurged = isOfMood(shifts[0]) && shifts.some((shift) => shift.kind === "surge");
  return {
    id: `story-${all[0].event}`,
    topic,
    kind,
    shifts,
    openShifts,
    isOpen: openShifts.length > 0,
    elsewhere: [...byTopic.values()].map(storyOf),
    headline: SHIFT_KINDS[kind].headline + (hasSurged ? " as posts surged" : ""),
    rank: all[0].rank,
    start_s: Math.min(...shifts.map((shift) => shift.start_s)),
    end_s: Math.max(...shifts.map((shift) => shift.end_s)),
    words: [...new Set(shifts.flatMap((shift) => shift.words))],
    examples: [...examples.values()],
  };
}

/** Such as "160 posts, 121 of them one text". */
export function floodText({ posts, flood }) {
  return `${postsText(posts)}, ${countText(flood.posts)} of them ${flood.author ? "by one author" : "one text"}`;
}
