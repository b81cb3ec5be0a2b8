// A person's scores on several abilities, as both pages draw them.
import { make } from "./shared.js";

/** A result's score and interval: on the reporting scale if it has one, and otherwise on theta. */
export const reported = (result) =>
  result.score == null
    ? [result.theta, result.lower, result.upper]
    : [result.score, result.score_lower, result.score_upper];

/** How many decimals an interval of this width deserves. */
export const digitsFor = (width) => (width > 15 ? 0 : width > 4 ? 1 : 2);

export const figure = (number, digits) => String(Number(number.toFixed(digits))).replace("-", "−");

/** An ability with no answers gets no score here, since only the prior and the others would speak. */
function partsOf(result, compositeName) {
  const parts = result.dimensions.map((name, place) => ({
    name,
    figures: result.dimension_items?.[place] ? reported(result).map((list) => list[place]) : [],
    label: result.bands?.[place],
    points: result.dimension_points?.[place],
    possible: result.dimension_possible?.[place],
  }));
  const { composite } = result;
  if (!composite) return parts;
  const label = [composite.band, composite.decision].filter(Boolean).join(" · ");
  return [{ name: compositeName, figures: reported(composite), label, className: "composite" }, ...parts];
}

/** The bar repeats what the text beside it says, so screen readers skip it. */
function bar([value, low, high], least, most) {
  const percent = (length) => `${(100 * length) / (most - least)}%`;
  const [range, point] = ["range", "point"].map((className) => make("span", { className }));
  Object.assign(range.style, { left: percent(low - least), width: percent(high - low) });
  point.style.left = percent(value - least);
  return make("div", { className: "track", ariaHidden: "true" }, range, point);
}

/** Fill an element with a list of the abilities. Their bars share one axis. */
export function drawProfile(element, result, compositeName) {
  const parts = partsOf(result, compositeName);
  const hasScore = ({ figures }) => figures.length && !figures.includes(null);
  const scored = parts.filter(hasScore).map(({ figures }) => figures);
  const [least, most] = [Math.min(...scored.flat()), Math.max(...scored.flat())];
  const digits = digitsFor(scored.reduce((sum, [, low, high]) => sum + high - low, 0) / scored.length);
  const fixed = (number) => (Number(number.toFixed(digits)) || 0).toFixed(digits).replace("-", "−");
  const lines = parts.map((part) => {
    const name = make("span", { className: "ability", dir: "auto" }, part.name);
    const line = (className, text, ...below) => {
      const top = make("div", { className: "row" }, name, make("span", { className }, text));
      return make("li", { className: part.className ?? "" }, top, ...below);
    };
    if (part.possible) return line("value", `${part.points} of ${part.possible}`);
    if (!hasScore(part)) return line("soft", "No answers");
    const [value, low, high] = part.figures.map(fixed);
    const label = make("span", { dir: "auto" }, part.label ?? "");
    const interval = make("span", {}, make("span", { className: "unseen" }, "95% interval: "), `${low} to ${high}`);
    const notes = make("div", { className: "row notes soft" }, label, interval);
    return line("value", value, bar(part.figures, least, most), notes);
  });
  element.replaceChildren(make("ul", { className: "profile", role: "list", ariaLabel: "Scores" }, ...lines));
}
