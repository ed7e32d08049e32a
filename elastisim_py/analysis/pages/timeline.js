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
    this.canvas = document.createElement("canvas");
    this.tip = Object.assign(document.createElement("div"), { className: "tip", hidden: true });
    plot.before(this.canvas, this.tip);
    plot.on("plotly_afterplot", () => this.paint());
    plot.on("plotly_relayouting", () => this.paint());
    plot.addEventListener("mousemove", (event) => this.hover(event));
    plot.addEventListener("mouseleave", () => (this.tip.hidden = true));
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

  // The plot's area in pixels, and the seconds and lanes at its edges.
  view() {
    const { xaxis, yaxis } = this.plot._fullLayout;
    const [from, to] = xaxis.range.map((time) => time * this.seconds);
    const [bottom, top] = yaxis.range.map((lane) => lane + 0.5);
    const area = { x: xaxis._offset, y: yaxis._offset, width: xaxis._length, height: yaxis._length };
    return { ...area, from, to, bottom, top };
  }

  // Calls `fill(color, x, y, width, height)` for the bars in view, and returns the resizes' strokes.
  eachBar({ width, height, from, to, bottom, top }, fill) {
    const perSecond = width / (to - from);
    const perLane = height / (top - bottom);
    // Even the shortest bar leaves a trace, unless so many would make the machine look fuller.
    const least = this.rows > 20000 ? 0 : 0.5;
    const strokes = [];
    for (let bar = 0; bar < this.rows; bar++) {
      const start = this.start[bar], end = this.end[bar], lane = this.lane[bar];
      const above = lane + this.height[bar];
      if (end < from || start > to || above <= bottom || lane >= top) continue;
      const x = (Math.max(start, from) - from) * perSecond;
      const y = (top - Math.min(above, top)) * perLane;
      const w = (Math.min(end, to) - from) * perSecond - x;
      const h = (top - Math.max(lane, bottom)) * perLane - y;
      const group = this.groupOf[bar];
      // Neighbours may have one colour, so a hairline parts those that can spare it.
      const gap = w > 6 ? 0.6 : 0;
      const margin = h > 6 ? 0.4 : 0;
      const color = group % this.colors.length;
      fill(color, x, y + margin, Math.max(w - gap, least), Math.max(h - 2 * margin, least));
      // Strokes on a job that is hardly wider than they are would hide it.
      if (!this.showsResizes || (this.last[group] - this.first[group]) * perSecond < 8) continue;
      if (start > this.first[group] && start >= from) strokes.push([x - 1, y, 2, h]);
      if (end < this.last[group] && end <= to) strokes.push([x + w - 1, y, 2, h]);
    }
    return strokes;
  }

  paint() {
    const view = this.view();
    const key = JSON.stringify(view);
    if (key === this.painted || !(view.width >= 1 && view.height >= 1)) return;
    this.painted = key;
    const { canvas } = this;
    const place = { left: view.x, top: view.y, width: view.width, height: view.height };
    for (const side in place) canvas.style[side] = `${place[side]}px`;
    canvas.width = view.width * devicePixelRatio;
    canvas.height = view.height * devicePixelRatio;
    const raster = new Raster(canvas.width, canvas.height, devicePixelRatio);
    const tones = this.colors.map((hex) => hex.match(/\w\w/g).map((pair) => parseInt(pair, 16)));
    const strokes = this.eachBar(view, (color, x, y, w, h) => raster.add(tones[color], x, y, w, h));
    const context = canvas.getContext("2d");
    context.putImageData(raster.image(), 0, 0);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.fillStyle = this.ink;
    for (const stroke of strokes) context.fillRect(...stroke);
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

  describe(bar) {
    const shown = (value) => (Number.isInteger(value) ? value : +value.toPrecision(7));
    const time = (seconds) => `${shown(seconds / this.seconds)} ${this.unit}`;
    const name = (lane) => this.lanes?.[lane] ?? lane;
    const placing = Object.values(this.roles);
    const lines = this.columns.flatMap(({ name, texts, values }, index) => {
      const value = values[bar];
      if (placing.includes(index) || Number.isNaN(value) || texts?.[value] === "") return [];
      return `${name}: ${texts?.[value] ?? shown(value)}`;
    });
    const lane = this.lane[bar], count = this.height[bar];
    const others = count > 1 ? ` to ${name(lane + count - 1)}` : "";
    lines.push(`${this.columns[this.roles.lane].name}: ${name(lane)}${others}`);
    lines.push(`From ${time(this.start[bar])} to ${time(this.end[bar])}`);
    return lines.join("\n");
  }

  hover({ clientX, clientY, buttons }) {
    const box = this.canvas.getBoundingClientRect();
    const bar = buttons ? -1 : this.barAt(clientX - box.left, clientY - box.top, this.view());
    const { tip } = this;
    tip.hidden = bar < 0;
    if (bar < 0) return;
    tip.textContent = this.describe(bar);
    tip.style.left = "0";
    const beside = (at, size, room) => (at + size + 30 > room ? at - size - 14 : at + 14);
    tip.style.top = `${beside(clientY, tip.offsetHeight, innerHeight)}px`;
    tip.style.left = `${beside(clientX, tip.offsetWidth, innerWidth)}px`;
  }
}
