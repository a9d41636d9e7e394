// A scan that can be turned. Points go into a depth buffer, which is then shaded, so no WebGL is needed.

const CLAY = [226, 214, 200];
const MARKED = [96, 200, 170];
const UNITS_ACROSS = 12000;

export function viewer(canvas) {
  const size = canvas.width;
  const context = canvas.getContext("2d");
  let points = new Int16Array();
  let [yaw, pitch, waiting] = [0, 0, false];

  // The nearest layer's mean depth at each pixel, weighted by distance, so that the surface is smooth.
  function splat() {
    const [cy, sy, cp, sp] = [Math.cos(yaw), Math.sin(yaw), Math.cos(pitch), Math.sin(pitch)];
    const reach = Math.min(7, Math.max(3, Math.round(1300 / Math.sqrt(points.length))));
    const top = new Float32Array(size * size).fill(-Infinity);
    const [depth, weight, marked] = [0, 0, 0].map(() => new Float32Array(size * size));
    const scale = size / UNITS_ACROSS;
    for (const summing of [false, true]) {
      for (let i = 0; i < points.length; i += 4) {
        const ahead = cy * points[i + 2] - sy * points[i];
        const x = size / 2 + scale * (cy * points[i] + sy * points[i + 2]);
        const y = size / 2 - scale * (cp * points[i + 1] - sp * ahead);
        const z = scale * (sp * points[i + 1] + cp * ahead);
        for (let row = Math.max(0, Math.ceil(y - reach)); row < Math.min(size, y + reach); row++) {
          for (let column = Math.max(0, Math.ceil(x - reach)); column < Math.min(size, x + reach); column++) {
            const near = 1 - ((row - y) ** 2 + (column - x) ** 2) / reach ** 2;
            const at = row * size + column;
            if (near <= 0) continue;
            if (!summing) {
              top[at] = Math.max(top[at], z);
            } else if (z > top[at] - 5 * reach) {
              depth[at] += near * near * z;
              weight[at] += near * near;
              marked[at] += near * near * points[i + 3];
            }
          }
        }
      }
    }
    return [depth.map((sum, at) => sum / weight[at]), marked.map((sum, at) => sum / weight[at])];
  }

  function draw() {
    waiting = false;
    const [depth, marked] = splat();
    const image = context.createImageData(size, size);
    for (let at = 2 * size; at < depth.length - 2 * size; at++) {
      if (Number.isNaN(depth[at])) continue;
      const across = (depth[at + 2] - depth[at - 2]) / 4 || 0;
      const down = (depth[at + 2 * size] - depth[at - 2 * size]) / 4 || 0;
      const light = 0.2 + 0.8 * Math.max(0, (0.85 + 0.35 * across + 0.4 * down) / Math.hypot(1, across, down));
      const colour = marked[at] > 0.5 ? MARKED : CLAY;
      for (let channel = 0; channel < 3; channel++) image.data[4 * at + channel] = colour[channel] * light;
      image.data[4 * at + 3] = 255;
    }
    context.putImageData(image, 0, 0);
  }

  function turn(right, down) {
    yaw += right;
    pitch = Math.max(-1.5, Math.min(1.5, pitch + down));
    if (!waiting) requestAnimationFrame(draw);
    waiting = true;
  }

  canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
  canvas.addEventListener("pointermove", (event) => {
    if (canvas.hasPointerCapture(event.pointerId)) turn(event.movementX / 100, event.movementY / 100);
  });
  canvas.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: [-0.2, 0], ArrowRight: [0.2, 0], ArrowUp: [0, -0.2], ArrowDown: [0, 0.2] }[event.key];
    if (step) {
      event.preventDefault();
      turn(...step);
    }
  });

  return (base64 = "") => {
    points = new Int16Array(Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0)).buffer);
    [yaw, pitch] = [0, 0];
    canvas.hidden = !points.length;
    draw();
  };
}
