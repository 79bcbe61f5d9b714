// Names what a picture shows. docs/web.md says how to put the page together.
import { Executor, load } from "./tallow/index.mjs";

const IMAGENET = { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] };
const LONGEST_SIDE = 1024;
const [canvas, chooser, status, list] = ["canvas", "input", "p", "ol"].map((name) =>
  document.querySelector(name),
);

const ready = (async () => {
  const [program, response] = await Promise.all([load("model.tlw"), fetch("labels.txt")]);
  if (!response.ok) throw new Error(`cannot read labels.txt: ${response.status}`);
  const labels = (await response.text()).split(/\r?\n/);
  return { program, executor: new Executor(program), labels };
})();

function showError(error) {
  list.replaceChildren();
  status.textContent = error.message;
}

async function pixelsOf(file) {
  const picture = await createImageBitmap(file).catch(() => {
    throw new Error(`${file.name} is not a picture that this browser can read.`);
  });
  const scale = Math.min(1, LONGEST_SIDE / Math.max(picture.width, picture.height));
  canvas.width = Math.ceil(picture.width * scale);
  canvas.height = Math.ceil(picture.height * scale);
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.imageSmoothingQuality = "high";
  context.fillStyle = "white"; // behind what is transparent
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(picture, 0, 0, canvas.width, canvas.height);
  return context.getImageData(0, 0, canvas.width, canvas.height);
}

async function classify(file) {
  const { program, executor, labels } = await ready;
  const image = program.fromPicture(await pixelsOf(file), IMAGENET);
  const start = performance.now();
  const [{ data: chances }] = executor.run("forward", [image]);
  status.textContent = `${Math.round(performance.now() - start)} ms on ${program.threads} thread(s)`;
  const best = [...chances.keys()].sort((a, b) => chances[b] - chances[a]).slice(0, 5);
  list.replaceChildren(
    ...best.map((index) => {
      const item = document.createElement("li");
      const meter = Object.assign(document.createElement("meter"), { value: chances[index] });
      item.append(meter, `${labels[index]}, ${Math.round(100 * chances[index])}%`);
      return item;
    }),
  );
}

function take([file]) {
  if (file) classify(file).catch(showError);
}

ready.then(() => {
  status.textContent = "Ready.";
}, showError);
chooser.addEventListener("change", () => take(chooser.files));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  take(event.dataTransfer.files);
});
