// Numbers, moods and languages in words.

/** With fewer scored posts than this, a net sentiment is called thin. */
export const THIN_POSTS = 20;

export const CLASS_NAMES = {
  negative: "Negative",
  neutral: "Neutral",
  positive: "Positive",
  unscored: "Unscored",
};

const wholeNumbers = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const roundNumbers = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const signedNumbers = new Intl.NumberFormat("en", {
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
  signDisplay: "exceptZero",
});
const languageNames = new Intl.DisplayNames("en", { type: "language" });

export const countText = (count) => wholeNumbers.format(count);
export const roughText = (number) => roundNumbers.format(number);
export const postsText = (count) => `${countText(count)} ${count === 1 ? "post" : "posts"}`;
export const netText = (net) => (net == null ? "–" : signedNumbers.format(net).replace("-", "−"));
export const isThin = (mood) => mood.posts - mood.unscored < THIN_POSTS;

/** The side of zero that the whole interval lies on, if any. */
export function toneOf(mood) {
  if (mood?.net == null) return "unscored";
  return mood.net_low > 0 ? "positive" : mood.net_high < 0 ? "negative" : "neutral";
}

/** The interval of a net sentiment, or why there is none. */
export function intervalText(mood) {
  if (!mood) return "not up to date";
  if (mood.net === null) return mood.posts ? "none scored" : "no posts";
  return `${netText(mood.net_low)} to ${netText(mood.net_high)}${isThin(mood) ? " · thin" : ""}`;
}

export function languageText(lang) {
  return { other: "Other languages", und: "Undetermined" }[lang] ?? languageNames.of(lang);
}
