// Prints Zigbee2MQTT's bridge/devices message for a network with one of every device that it supports.
// Run it in a folder where `npm install zigbee-herdsman-converters` has been run.

const load = require("node:module").createRequire(`${process.cwd()}/`);
const { prepareDefinition } = load("zigbee-herdsman-converters");
const definitions = load("zigbee-herdsman-converters/devices/index").default;

const devices = definitions.map(prepareDefinition).map(({ model, vendor, description, exposes, options }, number) => ({
  ieee_address: `0x${number.toString(16).padStart(16, "0")}`,
  friendly_name: `device ${number}`,
  type: "EndDevice",
  definition: {
    model,
    vendor,
    description,
    options,
    exposes: typeof exposes === "function" ? exposes({ isDummyDevice: true }, {}) : exposes,
  },
}));
console.log(JSON.stringify(devices));
