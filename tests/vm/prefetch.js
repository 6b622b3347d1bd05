// Downloads the guests' kernels and libraries, so that scripts/test can overlap that with compilation.
'use strict';
const { fetchDebianKernel, fetchMuslSysroot } = require('./vm');

for (const [architecture, version] of [['amd64', '6.1'], ['amd64', '6.12'], ['arm64', '6.12']]) fetchDebianKernel(architecture, version);
fetchMuslSysroot();
