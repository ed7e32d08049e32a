"use strict";

// Mixes into each pixel the colours of the bars on it, by their areas. Unlike `fillRect`, that is
// quick and true for bars far smaller than a pixel.
class Raster {
  constructor(width, height, scale) {
    Object.assign(this, { width, height, scale, sums: new Float32Array(4 * width * height) });
  }

  add(tone, x, y, w, h) {
    const { width, height, scale, sums } = this;
    const left = x * scale, right = Math.min((x + w) * scale, width);
    const top = y * scale, bottom = Math.min((y + h) * scale, height);
    for (let row = Math.floor(top); row < bottom; row++) {
      const high = Math.min(bottom, row + 1) - Math.max(top, row);
      for (let column = Math.floor(left); column < right; column++) {
        const area = high * (Math.min(right, column + 1) - Math.max(left, column));
        const at = 4 * (row * width + column);
        for (let i = 0; i < 3; i++) sums[at + i] += area * tone[i];
        sums[at + 3] += area;
      }
    }
  }

  image() {
    const { sums } = this;
    const pixels = new Uint8ClampedArray(sums.length);
    for (let at = 0; at < sums.length; at += 4) {
      for (let i = 0; i < 3; i++) pixels[at + i] = sums[at + i] / sums[at + 3];
      pixels[at + 3] = 255 * sums[at + 3];
    }
    return new ImageData(pixels, this.width);
  }
}

// Paints a timeline's bars on a canvas behind plotly's axes: as SVG, so many would stall the page.
class Timeline {
  constructor(plot, { columns, rows, timeline }) {
    Object.assign(this, timeline, { plot, columns, rows });
    for (const [role, index] of Object.entries(this.roles)) this[role] = columns[index].values;
    this.height ??= new Float64Array(rows).fill(1);
    this.groupBars();
    this.colorGroups();
    this.lit = -1;
    this.canvas = document.createElement("canvas");
    this.veil = Object.assign(document.createElement("canvas"), { className: "veil" });
    this.tip = Object.assign(document.createElement("div"), { className: "tip", hidden: true });
    plot.before(this.canvas, this.veil, this.tip);
    plot.on("plotly_afterplot", () => this.paint());
    plot.on("plotly_relayouting", () => this.paint());
    plot.addEventListener("mousemove", (event) => this.hover(event));
    plot.addEventListener("mouseleave", () => this.point(-1));
    this.paint();
  }

  // Numbers the groups in the order of their first bars, and finds when each begins and ends.
  groupBars() {
    const keys = this.columns[this.group]?.values;
    const numbers = new Map();
    this.groupOf = new Uint32Array(this.rows);
    this.first = [];
    this.last = [];
    for (let bar = 0; bar < this.rows; bar++) {
      const key = keys?.[bar];
      if (!numbers.has(key)) numbers.set(key, numbers.size);
      const group = (this.groupOf[bar] = numbers.get(key));
      this.first[group] = Math.min(this.first[group] ?? Infinity, this.start[bar]);
      this.last[group] = Math.max(this.last[group] ?? -Infinity, this.end[bar]);
    }
  }

  // For each group, those with a bar just before, above or below one of its own, or the reverse.
  neighbours() {
    const { start, lane, height, groupOf } = this;
    const neighbours = this.first.map(() => []);
    const order = Uint32Array.from(start.keys()).sort((a, b) => start[a] - start[b]);
    const lanes = lane.reduce((most, low, bar) => Math.max(most, low + height[bar]), 0);
    // Where bars are parts of a lane, it is cut into cells.
    const cells = height.every(Number.isInteger) ? 1 : Math.min(64, Math.ceil(16000 / lanes));
    const latest = new Int32Array(Math.ceil(lanes * cells) + 3).fill(-1); // with a margin at either side
    for (const bar of order) {
      const group = groupOf[bar];
      const low = Math.round(lane[bar] * cells);
      const high = Math.max(low + 1, Math.round((lane[bar] + height[bar]) * cells));
      let seen = -1;
      for (let at = low; at < high + 2; at++) {
        const other = latest[at];
        if (other === seen || other < 0 || other === group) continue;
        neighbours[Math.max(group, other)].push(Math.min(group, other));
        seen = other;
      }
      latest.fill(group, low + 1, high + 1);
    }
    return neighbours;
  }

  // Each group takes the next colour in turn that none of its earlier neighbours has.
  colorGroups() {
    const { mainColors, colors } = this;
    this.colorOf = new Uint8Array(this.first.length);
    this.neighbours().forEach((earlier, group) => {
      const taken = earlier.reduce((bits, other) => bits | (1 << this.colorOf[other]), 0);
      const choice = (turn) => ((group + turn) % mainColors) + (turn - (turn % mainColors));
      let turn = 0;
      while (turn < colors.length - 1 && taken & (1 << choice(turn))) turn++;
      this.colorOf[group] = choice(turn);
    });
  }

  barsOf(group) {
    const bars = [];
    for (let bar = 0; bar < this.rows; bar++) if (this.groupOf[bar] === group) bars.push(bar);
    return bars;
  }

  // The plot's area in pixels, and the seconds and lanes at its edges.
  view() {
    const { xaxis, yaxis } = this.plot._fullLayout;
    const [from, to] = xaxis.range.map((time) => time * this.seconds);
    const [bottom, top] = yaxis.range.map((lane) => lane + 0.5);
    const area = { x: xaxis._offset, y: yaxis._offset, width: xaxis._length, height: yaxis._length };
    return { ...area, from, to, bottom, top };
  }

  // Calls `fill(color, x, y, width, height)` for the bars in view, and returns the resizes' strokes.
  eachBar({ width, height, from, to, bottom, top }, fill, only = -1) {
    const perSecond = width / (to - from);
    const perLane = height / (top - bottom);
    // Even the shortest bar leaves a trace, unless so many would make the machine look fuller.
    const least = this.rows > 20000 ? 0 : 0.5;
    const strokes = [];
    for (let bar = 0; bar < this.rows; bar++) {
      if (only >= 0 && this.groupOf[bar] !== only) continue;
      const start = this.start[bar], end = this.end[bar], lane = this.lane[bar];
      const above = lane + this.height[bar];
      if (end < from || start > to || above <= bottom || lane >= top) continue;
      const x = (Math.max(start, from) - from) * perSecond;
      const y = (top - Math.min(above, top)) * perLane;
      const w = (Math.min(end, to) - from) * perSecond - x;
      const h = (top - Math.max(lane, bottom)) * perLane - y;
      const group = this.groupOf[bar];
      // In grey, neighbours may look alike, so a hairline parts those that can spare it.
      const gap = w > 6 ? 0.6 : 0;
      const margin = h > 6 ? 0.4 : 0;
      const color = this.colorOf[group];
      fill(color, x, y + margin, Math.max(w - gap, least), Math.max(h - 2 * margin, least));
      // Strokes on a job that is hardly wider than they are would hide it.
      if (!this.showsResizes || (this.last[group] - this.first[group]) * perSecond < 8) continue;
      if (start > this.first[group] && start >= from) strokes.push([x - 1, y, 2, h]);
      if (end < this.last[group] && end <= to) strokes.push([x + w - 1, y, 2, h]);
    }
    return strokes;
  }

  // The boxes of one kind of marks that are in view, in pixels.
  markBoxes({ rows, shape }, { width, height, from, to, bottom, top }) {
    const perSecond = width / (to - from);
    const perLane = height / (top - bottom);
    const atEnd = shape === "stroke";
    const boxes = [];
    for (const [start, end, lane, lanes] of rows) {
      if (end < from || (atEnd ? end : start) > to || lane + lanes <= bottom || lane >= top) continue;
      const x = (Math.max(start, from) - from) * perSecond;
      const y = (top - Math.min(lane + lanes, top)) * perLane;
      const right = (Math.min(end, to) - from) * perSecond;
      const h = Math.max((top - Math.max(lane, bottom)) * perLane - y, 1);
      // A stroke must not hide a short bar.
      const w = atEnd ? Math.min(3, ((end - start) * perSecond) / 3) : Math.max(right - x, 1);
      if (shape === "line") boxes.push([x, y + 0.4 * h, w, 0.2 * h]);
      else boxes.push([atEnd ? right - w : x, y, w, h]);
    }
    return boxes;
  }

  // `scale` is the canvas's pixels for one of the page.
  paint(scale = devicePixelRatio) {
    const view = this.view();
    const key = JSON.stringify(view);
    const isSharpEnough = this.canvas.width >= Math.floor(view.width * scale);
    if ((key === this.painted && isSharpEnough) || !(view.width >= 1 && view.height >= 1)) return;
    this.painted = key;
    const { canvas } = this;
    const place = { left: view.x, top: view.y, width: view.width, height: view.height };
    for (const layer of [canvas, this.veil]) {
      for (const side in place) layer.style[side] = `${place[side]}px`;
      layer.width = view.width * scale;
      layer.height = view.height * scale;
    }
    this.lit = -1;
    const raster = new Raster(canvas.width, canvas.height, scale);
    const tones = this.colors.map((hex) => hex.match(/\w\w/g).map((pair) => parseInt(pair, 16)));
    const strokes = this.eachBar(view, (color, x, y, w, h) => raster.add(tones[color], x, y, w, h));
    const context = canvas.getContext("2d");
    context.putImageData(raster.image(), 0, 0);
    context.scale(scale, scale);
    context.fillStyle = this.ink;
    for (const stroke of strokes) context.fillRect(...stroke);
    for (const kind of this.marks) {
      context.fillStyle = kind.color;
      for (const box of this.markBoxes(kind, view)) context.fillRect(...box);
    }
  }

  // Dims all bars but the group's. With -1, none is dimmed.
  light(group) {
    if (group === this.lit) return;
    this.lit = group;
    const { veil } = this, view = this.view(), context = veil.getContext("2d");
    context.reset();
    if (group < 0) return;
    context.scale(veil.width / view.width, veil.height / view.height);
    context.fillStyle = "rgba(255, 255, 255, 0.7)";
    context.fillRect(0, 0, view.width, view.height);
    this.eachBar(view, (color, ...box) => context.clearRect(...box), group);
  }

  asSvg() {
    const view = this.view();
    const outline = (...box) => {
      const [x, y, width, height] = box.map((pixels) => +pixels.toPrecision(Math.abs(pixels) < 1 ? 2 : 6));
      return `M${x} ${y}h${width}v${height}h${-width}z`;
    };
    const paths = this.colors.map((color) => [color, []]);
    const strokes = this.eachBar(view, (color, ...box) => paths[color][1].push(outline(...box)));
    paths.push([this.ink, strokes.map((stroke) => outline(...stroke))]);
    for (const kind of this.marks) {
      paths.push([kind.color, this.markBoxes(kind, view).map((box) => outline(...box))]);
    }
    let shapes = "";
    for (const [color, boxes] of paths) {
      // XML parsers refuse attributes of many megabytes.
      for (let i = 0; i < boxes.length; i += 2000) {
        shapes += `<path fill="${color}" d="${boxes.slice(i, i + 2000).join("")}"/>`;
      }
    }
    const paper = '<rect width="100%" height="100%" fill="white"/>';
    return `${paper}<g class="bars" transform="translate(${view.x} ${view.y})">${shapes}</g>`;
  }

  // The topmost bar under the pointer, or else the nearest within two pixels; -1 if there is none.
  barAt(x, y, { width, height, from, to, bottom, top }) {
    if (x < 0 || x > width || y < 0 || y > height) return -1;
    const perSecond = width / (to - from);
    const perLane = height / (top - bottom);
    const time = from + x / perSecond;
    const lane = top - y / perLane;
    let found = -1, nearest = 2;
    for (let bar = 0; bar < this.rows; bar++) {
      const across = Math.max(this.start[bar] - time, time - this.end[bar], 0) * perSecond;
      if (across > nearest) continue;
      const up = Math.max(this.lane[bar] - lane, lane - this.lane[bar] - this.height[bar]);
      const distance = Math.max(across, up * perLane);
      if (distance <= nearest) [found, nearest] = [bar, distance];
    }
    return found;
  }

  // A time on the axis, with the digits that tell a bar's start from its end.
  moment(seconds) {
    if (this.seconds <= 1) return `${+(seconds / this.seconds).toPrecision(7)} ${this.unit}`;
    const parts = [];
    let rest = Math.round(Math.abs(seconds));
    for (const [unit, length] of [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]]) {
      if (length > this.seconds || rest < length) continue;
      parts.push(`${Math.floor(rest / length)} ${unit}`);
      rest %= length;
    }
    return (seconds < 0 ? "-" : "") + (parts.slice(0, 3).join(" ") || "0 s");
  }

  // The bars' lanes, such as "node0 to node3, node8".
  laneNames(bars) {
    const ranges = [];
    for (const bar of bars.toSorted((a, b) => this.lane[a] - this.lane[b])) {
      const low = Math.floor(this.lane[bar]), high = low + Math.ceil(this.height[bar]) - 1;
      if (ranges.at(-1)?.[1] >= low - 1) ranges.at(-1)[1] = high;
      else ranges.push([low, high]);
    }
    const name = (lane) => this.lanes?.[lane] ?? lane;
    const texts = ranges.map(([low, high]) => name(low) + (high > low ? ` to ${name(high)}` : ""));
    return texts.slice(0, 6).join(", ") + (texts.length > 6 ? ", …" : "");
  }

  // A job's size at its start, and after each change.
  sizes(bars) {
    const changes = new Map();
    const add = (time, change) => changes.set(time, (changes.get(time) ?? 0) + change);
    for (const bar of bars) {
      add(this.start[bar], this.height[bar]);
      add(this.end[bar], -this.height[bar]);
    }
    let size = 0;
    const steps = [...changes].filter(([, change]) => change).sort(([a], [b]) => a - b);
    return steps.slice(0, -1).map(([, change]) => (size += change)).filter((each) => each > 0);
  }

  describe(bar, time) {
    const shown = (value) => (Number.isInteger(value) ? value : +value.toPrecision(7));
    const placing = Object.values(this.roles);
    const lines = this.columns.flatMap(({ name, texts, values }, index) => {
      const value = values[bar];
      if (placing.includes(index) || Number.isNaN(value) || texts?.[value] === "") return [];
      if (!texts && name.endsWith(" (s)")) return `${name.slice(0, -4)}: ${duration(value)}`;
      return `${name}: ${texts?.[value] ?? shown(value)}`;
    });
    let together = [bar];
    const isWhole = Number.isNaN(this.columns[this.partial]?.values[bar] ?? NaN);
    if (this.holdsJobs && isWhole && this.start[bar] < this.end[bar]) {
      const bars = this.barsOf(this.groupOf[bar]), sizes = this.sizes(bars);
      const now = time >= this.start[bar] && time < this.end[bar] ? time : this.start[bar];
      together = bars.filter((other) => this.start[other] <= now && now < this.end[other]);
      if (new Set(sizes).size > 1 && bars.every((other) => Number.isInteger(this.height[other]))) {
        lines.push(`Size here: ${together.reduce((sum, other) => sum + this.height[other], 0)}`);
        lines.push(`Sizes: ${sizes.slice(0, 30).join(", ")}${sizes.length > 30 ? ", …" : ""}`);
      }
    }
    lines.push(`${this.columns[this.roles.lane].name}: ${this.laneNames(together)}`);
    const [start, end] = [this.start[bar], this.end[bar]];
    const period = `From ${this.moment(start)} to ${this.moment(end)} (${duration(end - start)})`;
    const where = together.length > 1 ? ` on ${this.laneNames([bar])}` : "";
    return [...lines, period + where].join("\n");
  }

  // What a box or a line of the marks under the pointer says, if there is one.
  describeMark(x, y, { width, height, from, to, bottom, top }) {
    if (x < 0 || x > width || y < 0 || y > height) return "";
    const time = from + (x / width) * (to - from);
    const at = top - (y / height) * (top - bottom);
    for (const { name, rows, shape } of this.marks) {
      if (shape === "stroke") continue;
      const row = rows.find(([start, end, lane, lanes]) => start <= time && time <= end && lane <= at && at < lane + lanes);
      if (!row) continue;
      const [start, end, lane] = row;
      const period = `from ${this.moment(start)} to ${this.moment(end)} (${duration(end - start)})`;
      return `${this.lanes?.[lane] ?? lane}: ${name} ${period}`;
    }
    return "";
  }

  point(bar) {
    this.tip.hidden = bar < 0;
    this.light(bar < 0 || this.group === null ? -1 : this.groupOf[bar]);
  }

  hover({ clientX, clientY, buttons }) {
    const box = this.canvas.getBoundingClientRect(), view = this.view();
    const x = clientX - box.left;
    const bar = buttons ? -1 : this.barAt(x, clientY - box.top, view);
    this.point(bar);
    const mark = buttons ? "" : this.describeMark(x, clientY - box.top, view);
    if (bar < 0 && !mark) return;
    const { tip } = this;
    const job = bar < 0 ? "" : this.describe(bar, view.from + (x / view.width) * (view.to - view.from));
    tip.textContent = [job, mark].filter(Boolean).join("\n");
    tip.hidden = false;
    tip.style.left = "0";
    const beside = (at, size, room) => (at + size + 30 > room ? at - size - 14 : at + 14);
    tip.style.top = `${beside(clientY, tip.offsetHeight, innerHeight)}px`;
    tip.style.left = `${beside(clientX, tip.offsetWidth, innerWidth)}px`;
  }
}

// Like `duration` in quantities.py.
function duration(seconds) {
  const units = [["d", 86400, 10], ["h", 3600, 2], ["min", 60, 3], ["s", 1, 1], ["ms", 1e-3, 1], ["µs", 1e-6, 1]];
  const fits = ([, length, least]) => Math.abs(seconds) >= least * length;
  const [unit, length] = units.find(fits) ?? ["s", 1];
  const count = seconds / length;
  return `${Math.abs(count) >= 100 ? Math.round(count) : +count.toPrecision(3)} ${unit}`;
}
