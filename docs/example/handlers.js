'use strict';

function checksum() {
  let sum = 1;
  for (let i = 0; i < 40_000_000; i++) sum = (Math.imul(sum, 31) + i) % 1_000_003;
  return sum;
}

function priceTable() {
  let total = 0;
  for (let row = 0; row < 5000; row++) {
    for (let day = 0; day < 1000; day++) total = (Math.imul(total, 7) + day) % 999_983;
  }
  return total;
}

function renderRow() {
  let width = 0;
  for (let cell = 0; cell < 55_000; cell++) width = (Math.imul(width, 3) + cell) % 9973;
  return width;
}

module.exports = { checksum, priceTable, renderRow };
