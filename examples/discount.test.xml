<?xml version="1.0" encoding="UTF-8"?>
<testCases xmlns="http://www.omg.org/spec/DMN/20160719/testcase"
    xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xmlns:xsd="http://www.w3.org/2001/XMLSchema">
  <modelName>discount.dmn</modelName>
  <testCase id="gold customers get double">
    <inputNode name="total"><value xsi:type="xsd:decimal">100</value></inputNode>
    <inputNode name="tier"><value xsi:type="xsd:string">gold</value></inputNode>
    <resultNode name="Discount">
      <expected><value xsi:type="xsd:decimal">5</value></expected>
    </resultNode>
  </testCase>
</testCases>
