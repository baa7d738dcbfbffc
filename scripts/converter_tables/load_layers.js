// Loads each TF.js layers model that is named, predicts once, and prints what became of it as one JSON object.
const fs = require("fs");
const tf = require("@tensorflow/tfjs");

async function attempt(folder) {
  const stored = JSON.parse(fs.readFileSync(`${folder}/model.json`));
  const groups = stored.weightsManifest || [];
  const bytes = Buffer.concat(groups.flatMap((group) => group.paths.map((name) => fs.readFileSync(`${folder}/${name}`))));
  const weightSpecs = groups.flatMap((group) => group.weights);
  const weights = weightSpecs.length ? { weightSpecs, weightData: new Uint8Array(bytes).buffer } : {};
  const model = await tf.loadLayersModel(tf.io.fromMemory({ modelTopology: stored.modelTopology, ...weights }));
  model.predict(model.inputs.map((input) => tf.ones(input.shape.map((size) => size ?? 1))));
}

(async () => {
  const errors = {};
  for (const folder of process.argv.slice(2)) {
    errors[folder] = await attempt(folder).then(() => null, (error) => error.message.split("\n")[0]);
  }
  console.log(JSON.stringify({ version: tf.version.tfjs, errors }));
})();
