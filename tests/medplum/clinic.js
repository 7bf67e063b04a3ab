// Medplum's FHIR server and CDS client, seeing one patient twice. Usage: node clinic.js PORT GLYCUE < bundle.json
import { createServer } from 'node:http';
import { json, text } from 'node:stream/consumers';
import * as core from '@medplum/core';
import { readJson, SEARCH_PARAMETER_BUNDLE_FILES } from '@medplum/definitions';
import { FhirRouter, MemoryRepository } from '@medplum/fhir-router';

const [port, glycue] = process.argv.slice(2);
const base = `http://127.0.0.1:${port}/`;

for (const file of ['types', 'resources']) core.indexStructureDefinitionBundle(readJson(`fhir/r4/profiles-${file}.json`));
for (const file of SEARCH_PARAMETER_BUNDLE_FILES) core.indexSearchParameterBundle(readJson(file));

const router = new FhirRouter();
const repository = new MemoryRepository();
let readsByGlycue = 0;
const server = createServer(async (request, response) => {
  const { method, url, headers } = request;
  const body = JSON.parse((await text(request)) || '{}');
  readsByGlycue += headers.authorization === 'Bearer for-glycue';
  const call = { method, url: url.replace(/^\/fhir\/?/, ''), pathname: '', query: {}, params: {}, body, headers };
  const [outcome, resource] = await router.handleRequest(call, repository);
  response.writeHead(core.getStatus(outcome), { 'Content-Type': 'application/fhir+json' });
  response.end(JSON.stringify(resource ?? outcome));
});
await new Promise((ready) => server.listen(port, '127.0.0.1', ready));

const medplum = new core.MedplumClient({
  baseUrl: base,
  fhirUrlPath: 'fhir',
  cdsServicesUrl: `${glycue}/cds-services`,
  cacheTime: 0,
});
await medplum.executeBatch(await json(process.stdin));
const patient = await medplum.searchOne('Patient');
const user = await medplum.createResource({ resourceType: 'Practitioner' });
const service = (await medplum.getCdsServices()).services.find(({ hook }) => hook === 'patient-view');

async function openChart() {
  const request = await core.buildCdsRequest(medplum, user, service, {
    userId: `Practitioner/${user.id}`,
    patientId: patient.id,
  });
  const fhirAuthorization = { access_token: 'for-glycue', token_type: 'Bearer', expires_in: 300 };
  const fetching = { ...request, prefetch: undefined, fhirServer: `${base}fhir`, fhirAuthorization };
  return {
    prefetched: (await medplum.callCdsService(service.id, request)).cards,
    fetched: (await medplum.callCdsService(service.id, fetching)).cards,
  };
}

function faultsOf(resource) {
  try {
    return core.validateResource(resource);
  } catch (error) {
    return error.outcome.issue;
  }
}

const before = await openChart();
const order = before.prefetched[0].suggestions[0].actions[0].resource;
const posted = await medplum.createResource({ ...order, status: 'active' });
const faults = { order: faultsOf(order), posted: faultsOf(posted), spoilt: faultsOf({ ...order, intent: undefined }) };
console.log(JSON.stringify({ before, faults, after: await openChart(), readsByGlycue }));
server.close();
server.closeAllConnections();
