// Draws the object with WebGL 2. The relighting model is relight's "bilinear" web format.

const MODES = ["colour", "specular", "normals", "classes", "anomalies"];

const VERTEX_SHADER = `#version 300 es
uniform vec4 area; // The centre of the view and its half size, in texture coordinates.
out vec2 place;
void main() {
  vec2 corner = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2.0 - 1.0;
  place = area.xy + corner * vec2(1, -1) * area.zw;
  gl_Position = vec4(corner, 0, 1);
}`;

const fragmentShader = (layerCount) => `#version 300 es
precision highp float;
uniform highp sampler2DArray layers;
uniform sampler2D normals, labels, anomaly, palette;
uniform mat3 colours[${layerCount}];
uniform vec3 offset, light;
uniform float exposure, sharpness, tint;
uniform int mode, chosen;
in vec2 place;
out vec4 result;
void main() {
  vec3 relit = offset;
  for (int i = 0; i < ${layerCount}; i++) relit += colours[i] * texture(layers, vec3(place, i)).rgb;
  relit = clamp(relit * exposure, 0.0, 1.0);
  float grey = dot(relit, vec3(0.299, 0.587, 0.114));
  vec3 stored = texture(normals, place).rgb, shown = relit;
  if (mode == 1) {
    vec3 normal = normalize(stored * 2.0 - 1.0), halfway = normalize(light + vec3(0, 0, 1));
    shown = 0.35 * relit + 0.75 * pow(max(dot(normal, halfway), 0.0), sharpness);
  } else if (mode == 2) {
    shown = stored;
  } else if (mode == 3) {
    int label = int(texture(labels, place).r * 255.0 + 0.5);
    vec4 ink = texelFetch(palette, ivec2(label, 0), 0);
    bool isShown = ink.a > 0.5 && (chosen == 0 || chosen == label);
    shown = mix(relit, isShown ? ink.rgb * (0.5 + 0.6 * grey) : vec3(0.4 * grey), tint);
  } else if (mode == 4) {
    float score = texture(anomaly, place).r;
    vec3 doubtful = mix(vec3(0.7 * grey), vec3(1, 0.75, 0.2), 0.6 * smoothstep(0.3, 0.5, score));
    shown = mix(relit, score >= 0.5 ? vec3(1, 0.1, 0.35) : doubtful, tint);
  }
  bool isInside = all(greaterThanEqual(place, vec2(0))) && all(lessThanEqual(place, vec2(1)));
  result = isInside ? vec4(shown, 1) : vec4(0);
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
  for (const { label, colour } of classes) {
    palette.data.set([...[1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16)), 255], 4 * label);
  }
  return palette;
}

/** Uploads the pictures, and returns the function that draws a view. */
async function makeRenderer(canvas, data) {
  // Printing and "Save image" read the canvas after it has been shown.
  const gl = canvas.getContext("webgl2", { preserveDrawingBuffer: true, antialias: false });
  const program = gl.createProgram(), { width, height } = data.model;
  const sources = [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, fragmentShader(data.layers.length)]];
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

  let unit = 0;
  function addTexture(name, target, isSmooth, upload) {
    gl.uniform1i(uniform(name), unit);
    gl.activeTexture(gl.TEXTURE0 + unit++);
    gl.bindTexture(target, gl.createTexture());
    upload();
    gl.texParameteri(target, gl.TEXTURE_WRAP_S, gl.CLAMP_TO_EDGE);
    gl.texParameteri(target, gl.TEXTURE_WRAP_T, gl.CLAMP_TO_EDGE);
    gl.texParameteri(target, gl.TEXTURE_MAG_FILTER, isSmooth ? gl.LINEAR : gl.NEAREST);
    gl.texParameteri(target, gl.TEXTURE_MIN_FILTER, isSmooth ? gl.LINEAR_MIPMAP_LINEAR : gl.NEAREST);
    if (isSmooth) gl.generateMipmap(target);
  }
  const addPicture = (name, image, isSmooth) =>
    addTexture(name, gl.TEXTURE_2D, isSmooth, () => {
      gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, image);
    });

  const pictures = [data.normals, data.labels, data.anomaly ?? data.labels, ...data.layers];
  const [normals, labels, anomaly, ...layers] = await Promise.all(pictures.map(loadImage));
  addTexture("layers", gl.TEXTURE_2D_ARRAY, true, () => {
    gl.texImage3D(gl.TEXTURE_2D_ARRAY, 0, gl.RGBA, width, height, layers.length, 0, gl.RGBA, gl.UNSIGNED_BYTE, null);
    layers.forEach((image, layer) => {
      gl.texSubImage3D(gl.TEXTURE_2D_ARRAY, 0, 0, 0, layer, width, height, 1, gl.RGBA, gl.UNSIGNED_BYTE, image);
    });
  });
  addPicture("normals", normals, true);
  addPicture("labels", labels, false);
  addPicture("anomaly", anomaly, false);
  addPicture("palette", paletteOf(data.classes), false);
  if (gl.getError()) throw new Error("The pictures do not fit this graphics card.");

  return (view) => {
    const { colours, offset } = planeColours(data.model, view.light);
    gl.viewport(0, 0, canvas.width, canvas.height);
    gl.uniform4f(uniform("area"), view.x / width, view.y / height, view.across / width / 2, view.down / height / 2);
    gl.uniformMatrix3fv(uniform("colours"), false, colours);
    gl.uniform3fv(uniform("offset"), offset);
    gl.uniform3fv(uniform("light"), view.light);
    for (const name of ["exposure", "sharpness", "tint"]) gl.uniform1f(uniform(name), view[name]);
    gl.uniform1i(uniform("mode"), MODES.indexOf(view.mode));
    gl.uniform1i(uniform("chosen"), view.chosen);
    gl.drawArrays(gl.TRIANGLE_STRIP, 0, 4);
  };
}
