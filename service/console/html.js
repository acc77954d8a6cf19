// Every view is built with lit-html, in which a value is always text and never markup.
export { html, nothing, render, repeat, svg } from "./vendor/lit-html-3.3.3.min.js";
