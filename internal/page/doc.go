// Package page is the scheduler's web page: plain files, served as they are, that use only the HTTP API.
//
// Each view in files/ has load, which asks the API, and render, which turns the answers into elements.
// A view may also have follow, which is called more often, for live output.
// main.js calls them in turn, and dom.js brings the document into line. No text is ever parsed as markup.
package page
