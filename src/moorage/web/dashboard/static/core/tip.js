// The one tooltip. It lives outside the view, so a refresh leaves it alone.

import { morph } from "./dom.js";

const GAP = 14;
const tip = document.getElementById("tip");

export function showTip({ clientX, clientY }, ...children) {
  morph(tip, children);
  tip.hidden = false;
  const fitsRight = clientX + GAP + tip.offsetWidth < document.documentElement.clientWidth;
  tip.style.left = `${Math.max(fitsRight ? clientX + GAP : clientX - GAP - tip.offsetWidth, 0)}px`;
  tip.style.top = `${Math.max(clientY - GAP - tip.offsetHeight, 0)}px`;
}

export function hideTip() {
  tip.hidden = true;
}
