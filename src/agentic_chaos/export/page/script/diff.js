// Which words two texts do not share.

const tokensOf = (text) => text.match(/[\p{L}\p{N}_]+|\s+|./gsu) ?? [];

/** The places in each list of a longest sequence that both have. */
function commonPlaces(one, other) {
  const lengths = Array.from({ length: one.length + 1 }, () => new Uint16Array(other.length + 1));
  for (let i = one.length - 1; i >= 0; i--) {
    for (let j = other.length - 1; j >= 0; j--) {
      lengths[i][j] =
        one[i] === other[j]
          ? lengths[i + 1][j + 1] + 1
          : Math.max(lengths[i + 1][j], lengths[i][j + 1]);
    }
  }
  const places = [new Set(), new Set()];
  for (let i = 0, j = 0; i < one.length && j < other.length; ) {
    if (one[i] === other[j]) {
      places[0].add(i++);
      places[1].add(j++);
    } else if (lengths[i + 1][j] >= lengths[i][j + 1]) i++;
    else j++;
  }
  return places;
}

/** `text` as nodes, with a <mark> around each stretch that `other` lacks. Spacing is no change. */
function markedAgainst(text, other) {
  const isWord = (token) => token.trim() !== "";
  const tokens = tokensOf(text);
  const [kept] = commonPlaces(tokens.filter(isWord), tokensOf(other).filter(isWord));
  const stretches = [];
  let place = 0;
  for (const token of tokens) {
    const last = stretches.at(-1);
    const changed = isWord(token) ? !kept.has(place++) : last?.changed && !kept.has(place);
    if (last && last.changed === changed) last.text += token;
    else stretches.push({ changed, text: token });
  }
  return stretches.map((each) => (each.changed ? make("mark", {}, each.text) : each.text));
}
