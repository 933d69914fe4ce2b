// Joins a tokeniser's pieces into the words that a reader sees.

const BYTE = /^<0x([0-9A-F]{2})>$/;
const END = "</s>";
// Chinese and Japanese have no spaces to go by, so each of their pieces counts as a word.
const JOINS = /[^\p{P}\p{S}\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|['’]/u;

/** Gives [{text, pieces}], where `pieces` are indices. Every piece is in exactly one word. */
export function joinPieces(pieces) {
  const words = [];
  const decoder = new TextDecoder();
  pieces.forEach((piece, index) => {
    const byte = BYTE.exec(piece);
    // A character that is spelled in bytes appears with its last byte.
    let text = byte ? decoder.decode(Uint8Array.of(parseInt(byte[1], 16)), { stream: true }) : piece;
    const afterSpace = text.startsWith("▁");
    text = text === END ? "⟨end⟩" : text.replace(/^▁/, "");
    const last = words.at(-1);
    const continues = last && !afterSpace && text && last.text && touches(last.text, text);
    if (last && piece !== END && (last.text === "" || continues)) {
      last.text += text;
      last.pieces.push(index);
    } else {
      words.push({ text, pieces: [index] });
    }
  });
  return words;
}

function touches(left, right) {
  return JOINS.test([...left].at(-1)) && JOINS.test([...right][0]);
}

/**
 * From weights [layer][head][target piece][source piece] to [target word][source word].
 * A layer or head that is null means their mean. Each row still sums to 1.
 */
export function wordWeights(attention, layer, head, targetWords, sourceWords) {
  const layers = layer === null ? attention : [attention[layer]];
  const matrices = layers.flatMap((heads) => (head === null ? heads : [heads[head]]));
  return targetWords.map((target) =>
    sourceWords.map((source) => {
      let total = 0;
      for (const matrix of matrices) {
        for (const row of target.pieces) {
          for (const column of source.pieces) total += matrix[row][column];
        }
      }
      return total / (matrices.length * target.pieces.length);
    }),
  );
}
