// Draws the object with WebGL 2. A report holds the whole object, in relight's "bilinear" web format.
// The workbench has no `data.layers`: it places pictures of the part in view, each already lit.

const MODES = ["colour", "specular", "normals", "classes", "anomalies", "confidence"];
const PICTURES = ["whole", "photo", "normals", "labels", "paint", "anomaly"];

const VERTEX_SHADER = `#version 300 es
uniform vec4 area; // The centre of the view and its half size, in texture coordinates.
out vec2 place;
void main() {
  vec2 corner = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2.0 - 1.0;
  place = area.xy + corner * vec2(1, -1) * area.zw;
  gl_Position = vec4(corner, 0, 1);
}`;

const relighting = (layerCount) => `
uniform highp sampler2DArray layers;
uniform mat3 colours[${layerCount}];
uniform vec3 offset;
vec3 lit() {
  vec3 sum = offset;
  for (int i = 0; i < ${layerCount}; i++) sum += colours[i] * texture(layers, vec3(place, i)).rgb;
  return sum;
}`;

const ALREADY_LIT = `
vec3 lit() {
  vec4 sharp = photoAt(place);
  return sharp.a > 0.0 ? sharp.rgb : wholeAt(place).rgb;
}`;

const fragmentShader = (layerCount) => `#version 300 es
precision highp float;
uniform sampler2D palette;
uniform vec3 light;
uniform vec2 line; // The width of an outline, in texture coordinates.
uniform float exposure, sharpness, tint;
uniform int mode, chosen;
in vec2 place;
out vec4 result;
bool isWithin(vec2 at) { return all(greaterThanEqual(at, vec2(0))) && all(lessThanEqual(at, vec2(1))); }
${PICTURES.map((name) => `
uniform sampler2D ${name};
uniform vec4 ${name}Box;
vec4 ${name}At(vec2 at) {
  at = (at - ${name}Box.xy) / ${name}Box.zw;
  return texture(${name}, at) * float(isWithin(at));
}`).join("")}
${layerCount ? relighting(layerCount) : ALREADY_LIT}
int valueOf(vec4 texel) { return int(texel.r * 255.0 + 0.5); }
vec4 inkOf(int label) { return texelFetch(palette, ivec2(label, 0), 0); }
bool isBorder(int label) {
  vec2 other = vec2(line.x, -line.y);
  vec4 a = labelsAt(place + line), b = labelsAt(place - line), c = labelsAt(place + other), d = labelsAt(place - other);
  ivec4 around = ivec4(valueOf(a), valueOf(b), valueOf(c), valueOf(d));
  return around != ivec4(label) && a.a * b.a * c.a * d.a > 0.0;
}
void main() {
  vec3 relit = clamp(lit() * exposure, 0.0, 1.0), shown = relit;
  float grey = dot(relit, vec3(0.299, 0.587, 0.114));
  if (mode == 1) {
    vec3 normal = normalize(normalsAt(place).rgb * 2.0 - 1.0), halfway = normalize(light + vec3(0, 0, 1));
    shown = 0.35 * relit + 0.75 * pow(max(dot(normal, halfway), 0.0), sharpness);
  } else if (mode == 2) {
    shown = normalsAt(place).rgb;
  } else if (mode == 3) {
    int label = valueOf(labelsAt(place)), painted = valueOf(paintAt(place));
    vec4 ink = inkOf(label);
    bool isShown = ink.a > 0.75 && (chosen == 0 || chosen == label);
    if (labelsAt(place).a > 0.0) shown = mix(relit, isShown ? ink.rgb * (0.5 + 0.6 * grey) : vec3(0.4 * grey), tint);
    if (isShown && isBorder(label)) shown = ink.rgb;
    if (painted > 0) shown = mix(inkOf(painted).rgb, vec3(1), 0.35);
  } else if (mode == 4) {
    float score = anomalyAt(place).r;
    vec3 doubtful = mix(vec3(0.7 * grey), vec3(1, 0.75, 0.2), 0.6 * smoothstep(0.3, 0.5, score));
    shown = mix(relit, score >= 0.5 ? vec3(1, 0.1, 0.35) : doubtful, tint);
  } else if (mode == 5) {
    float doubt = (1.0 - anomalyAt(place).r) * anomalyAt(place).a * float(valueOf(labelsAt(place)) > 0);
    shown = mix(vec3(0.7 * grey), vec3(1, 0.75, 0.2), doubt);
  } else if (mode < 0) {
    int label = valueOf(labelsAt(place));
    shown = mix(relit, inkOf(label).rgb, inkOf(label).a * (isBorder(label) ? 1.0 : tint));
  }
  result = isWithin(place) ? vec4(shown, 1) : vec4(0);
}`;

async function loadImage(source) {
  const image = new Image();
  image.src = source;
  await image.decode();
  return image;
}

/** For one light: each plane's colour per unit of its texture, and the colour where all are zero. */
function planeColours(model, [u, v, z]) {
  const side = model.resolution, { scale, bias, range } = model.materials[0];
  const total = Math.abs(u) + Math.abs(v) + z;
  const [x, y] = [u + v, v - u].map((place) => ((side - 1) * (place / total + 1)) / 2);
  const [column, row] = [x, y].map((place) => Math.max(0, Math.min(side - 2, Math.floor(place))));
  const mix = (a, b, share) => a + (b - a) * share;
  const entry = (slice, channel) => {
    const node = (right, down) => model.basis[3 * ((slice * side + row + down) * side + column + right) + channel];
    return mix(mix(node(0, 0), node(1, 0), x - column), mix(node(0, 1), node(1, 1), x - column), y - row);
  };
  const offset = [0, 1, 2].map((channel) => entry(0, channel) / 255), colours = [];
  for (let plane = 0; plane < model.nplanes; plane++) {
    for (let channel = 0; channel < 3; channel++) {
      const colour = ((entry(plane + 1, channel) - 127) / range[plane]) * scale[plane];
      colours.push(colour);
      offset[channel] -= colour * bias[plane];
    }
  }
  return { colours, offset };
}

function paletteOf(classes) {
  const palette = new ImageData(256, 1);
  for (const { label, colour, isAside } of classes) {
    const channels = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
    palette.data.set([...channels, isAside ? 128 : 255], 4 * label);
  }
  return palette;
}

/** Uploads the pictures, and returns the function that draws a view. Its `place` replaces a picture. */
async function makeRenderer(canvas, data) {
  // Printing and "Save image" read the canvas after it has been shown.
  const gl = canvas.getContext("webgl2", { preserveDrawingBuffer: true, antialias: false });
  const program = gl.createProgram(), { width, height } = data.model;
  const sources = [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, fragmentShader(data.layers?.length)]];
  for (const [kind, source] of sources) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(gl.getProgramInfoLog(program));
  gl.useProgram(program);
  // The textures hold numbers, which no monitor profile may change.
  gl.pixelStorei(gl.UNPACK_COLORSPACE_CONVERSION_WEBGL, gl.NONE);
  const uniform = (name) => gl.getUniformLocation(program, name);

  const units = new Map();
  function setTexture(name, target, isSmooth, upload) {
    const isNew = !units.has(name), hasMipmaps = isSmooth && data.layers;
    if (isNew) units.set(name, units.size + 1);
    gl.uniform1i(uniform(name), units.get(name));
    gl.activeTexture(gl.TEXTURE0 + units.get(name));
    if (isNew) gl.bindTexture(target, gl.createTexture());
    upload();
    gl.texParameteri(target, gl.TEXTURE_WRAP_S, gl.CLAMP_TO_EDGE);
    gl.texParameteri(target, gl.TEXTURE_WRAP_T, gl.CLAMP_TO_EDGE);
    gl.texParameteri(target, gl.TEXTURE_MAG_FILTER, isSmooth ? gl.LINEAR : gl.NEAREST);
    gl.texParameteri(target, gl.TEXTURE_MIN_FILTER, hasMipmaps ? gl.LINEAR_MIPMAP_LINEAR : isSmooth ? gl.LINEAR : gl.NEAREST);
    if (hasMipmaps) gl.generateMipmap(target);
  }
  /** The picture covers this box of the object. */
  function place(name, image, isSmooth, [x, y, across, down] = [0, 0, width, height]) {
    setTexture(name, gl.TEXTURE_2D, isSmooth, () => gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, image));
    gl.uniform4f(uniform(`${name}Box`), x / width, y / height, across / width, down / height);
  }
  for (const name of PICTURES) place(name, new ImageData(1, 1));

  const labelMaps = {};
  if (data.layers) {
    const pictures = [data.normals, data.labels, data.anomaly ?? data.labels, ...data.layers];
    const [normals, labels, anomaly, ...layers] = await Promise.all(pictures.map(loadImage));
    setTexture("layers", gl.TEXTURE_2D_ARRAY, true, () => {
      gl.texImage3D(gl.TEXTURE_2D_ARRAY, 0, gl.RGBA, width, height, layers.length, 0, gl.RGBA, gl.UNSIGNED_BYTE, null);
      layers.forEach((image, layer) => {
        gl.texSubImage3D(gl.TEXTURE_2D_ARRAY, 0, 0, 0, layer, width, height, 1, gl.RGBA, gl.UNSIGNED_BYTE, image);
      });
    });
    place("normals", normals, true);
    place("labels", labels);
    place("anomaly", anomaly);
    labelMaps.classes = labels;
    for (const overlay of data.overlays ?? []) labelMaps[overlay.mode] = await loadImage(overlay.labels);
  }
  if (gl.getError()) throw new Error("The pictures do not fit this graphics card.");

  let placedLabels = labelMaps.classes;
  function render(view) {
    const overlay = data.overlays?.find(({ mode }) => mode === view.mode), labels = labelMaps[view.mode];
    if (labels && labels !== placedLabels) place("labels", (placedLabels = labels));
    place("palette", paletteOf((overlay ?? data).classes));
    if (data.layers) {
      const { colours, offset } = planeColours(data.model, view.light);
      gl.uniformMatrix3fv(uniform("colours"), false, colours);
      gl.uniform3fv(uniform("offset"), offset);
    }
    const line = view.across / Math.min(canvas.clientWidth || canvas.width, canvas.width);
    gl.viewport(0, 0, canvas.width, canvas.height);
    gl.uniform4f(uniform("area"), view.x / width, view.y / height, view.across / width / 2, view.down / height / 2);
    gl.uniform2f(uniform("line"), line / width, line / height);
    gl.uniform3fv(uniform("light"), view.light);
    for (const name of ["exposure", "sharpness", "tint"]) gl.uniform1f(uniform(name), view[name]);
    gl.uniform1i(uniform("mode"), overlay ? -1 : Math.max(MODES.indexOf(view.mode), 0));
    gl.uniform1i(uniform("chosen"), view.chosen);
    gl.drawArrays(gl.TRIANGLE_STRIP, 0, 4);
  }
  return Object.assign(render, { place });
}
