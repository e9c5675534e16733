// Which entries of a long conversation are on the page, and where the reader is among them.

import { useLayoutEffect, useRef, useState } from "../ui.js";

/** At most this many are drawn, so that a long conversation is as light as a short one. */
const MAX_DRAWN = 120;
const STEP = 30;
/** More are drawn when the reader comes this near an edge, in pixels. */
const MARGIN = 500;
const NEAR_END = 24;

/**
 * Follows the growing end until the reader scrolls up, and then keeps what they read in place.
 * @template {{ id: string }} T @param {T[]} entries @param {(() => Promise<void>) | undefined} loadEarlier
 */
export function useScrolling(entries, loadEarlier) {
  const ref = useRef(/** @type {HTMLElement | null} */ (null));
  const reader = useRef({ isAtEnd: true, top: 0, isLoading: false }).current;
  /** The last entry that is drawn, unless that is the newest. */
  const [lastId, setLastId] = useState(/** @type {string | undefined} */ (undefined));
  const [isAway, setAway] = useState(false);
  const end = (lastId !== undefined && entries.findIndex(({ id }) => id === lastId) + 1) || entries.length;
  const start = Math.max(0, end - MAX_DRAWN);
  const hasLater = end < entries.length;

  // This runs before the page changes, so the effect below can put the entry back where it was.
  const box = ref.current;
  const anchor = !reader.isAtEnd && box && [...box.querySelectorAll(".item")].find((entry) => entry.getBoundingClientRect().bottom > box.offsetTop);
  const anchorTop = anchor ? anchor.getBoundingClientRect().top : 0;
  useLayoutEffect(() => {
    const moved = anchor && anchor.isConnected ? anchor.getBoundingClientRect().top - anchorTop : 0;
    if (box && Math.abs(moved) >= 1) reader.top = box.scrollTop += moved;
  });

  useLayoutEffect(() => {
    const box = ref.current;
    if (!box) return;
    const observer = new ResizeObserver(() => {
      if (reader.isAtEnd) box.scrollTop = box.scrollHeight;
      else if (box.scrollHeight - box.scrollTop - box.clientHeight >= NEAR_END) setAway(true);
    });
    [box, ...box.children].forEach((element) => observer.observe(element));
    return () => observer.disconnect();
  }, []);

  /** @param {boolean} isAtEnd */
  function setAtEnd(isAtEnd) {
    reader.isAtEnd = isAtEnd;
    setAway(!isAtEnd);
  }

  async function showEarlier() {
    setAtEnd(false);
    if (start > 0) return setLastId(entries[Math.max(end - STEP, MAX_DRAWN) - 1].id);
    if (reader.isLoading || !loadEarlier) return;
    reader.isLoading = true;
    await loadEarlier().finally(() => (reader.isLoading = false));
    if (end > MAX_DRAWN - STEP && !reader.isAtEnd) setLastId(entries[MAX_DRAWN - STEP - 1].id);
  }

  const showLater = () => setLastId(end + STEP < entries.length ? entries[end + STEP - 1].id : undefined);

  return {
    ref, start, end, isAway, showEarlier, showLater, hasLater,
    hasEarlier: start > 0 || loadEarlier !== undefined,
    toEnd() {
      setAtEnd(true);
      setLastId(undefined);
      if (ref.current) ref.current.scrollTop = ref.current.scrollHeight;
    },
    /** A row that the reader opens stays under the pointer. */
    stay: () => void (reader.isAtEnd = false),
    onScroll() {
      if (!ref.current) return;
      const { scrollTop, scrollHeight, clientHeight } = ref.current;
      const [below, isUpward] = [scrollHeight - scrollTop - clientHeight, scrollTop < reader.top];
      reader.top = scrollTop;
      if (below < NEAR_END && !hasLater) setAtEnd(true);
      else if (isUpward) setAtEnd(false);
      // A page that fails to load is asked for again at the next scroll, and the button says why.
      if (isUpward && scrollTop < MARGIN && !reader.isAtEnd) showEarlier().catch(() => {});
      else if (!isUpward && below < MARGIN && hasLater) showLater();
    },
  };
}
