// Numbers, moods and languages in words.

/** With fewer scored posts than this, a net sentiment is called thin. */
export const THIN_POSTS = 20;

export const CLASS_NAMES = {
  negative: "Negative",
  neutral: "Neutral",
  positive: "Positive",
  unscored: "Unscored",
};
export const LABELS = ["negative", "neutral", "positive"];

const wholeNumbers = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const roundNumbers = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const shortNumbers = new Intl.NumberFormat("en", { notation: "compact" });
const signedNumbers = new Intl.NumberFormat("en", {
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
  signDisplay: "exceptZero",
});
const languageNames = new Intl.DisplayNames("en", { type: "language" });

export const countText = (count) => (count == null ? "–" : wholeNumbers.format(count));
export const roughText = (number) => roundNumbers.format(number);
export const shortText = (number) => shortNumbers.format(number);
export const shareText = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
export const plural = (count, noun) => `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;
export const postsText = (count) => plural(count, "post");
export const netText = (net) => (net == null ? "–" : signedNumbers.format(net).replace("-", "−"));
export const boundsText = ({ net_low, net_high }) => `${netText(net_low)} to ${netText(net_high)}`;
export const isThin = (mood) => mood.posts - mood.unscored < THIN_POSTS;

/** The side of zero that the whole interval lies on, if any. */
export function toneOf(mood) {
  if (mood?.net == null) return "unscored";
  return mood.net_low > 0 ? "positive" : mood.net_high < 0 ? "negative" : "neutral";
}

/** The interval of a net sentiment, or why there is none. */
export function intervalText(mood) {
  if (mood?.posts == null) return "not counted";
  if (mood.net === null) return mood.posts ? "none scored" : "no posts";
  return `${boundsText(mood)}${isThin(mood) ? " · thin" : ""}`;
}

export function languageText(lang) {
  const name = { other: "Other languages", und: "Undetermined" }[lang];
  return name ?? (/^[a-z]{2,3}(-[A-Z][a-z]{3})?$/.test(lang) ? languageNames.of(lang) : lang);
}

/** Text as a filter compares it: without case, accents or compatibility forms, so that `ё` is `е`. */
export const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

/** A test of whether a text has every word of what was typed. */
export function hasWords(typed) {
  const words = folded(typed ?? "").split(/\s+/);
  return (text) => words.every((word) => !word || folded(text).includes(word));
}
